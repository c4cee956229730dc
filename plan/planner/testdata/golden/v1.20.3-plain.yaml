digests:
  CoreDNS: 5394ad47c995ea77573209516352be14
  kube-proxy: a42303bab0824f0196924542171e030f
  publish-config: a98ac4b2a608e6bf29d979d40eb098ed
  rendered files: ""
master:
- kind: keep-agent
  phase: fetch
- kind: check-mounts
  phase: fetch
- kind: fetch-layers
  phase: fetch
- kind: configure-kernel
  phase: runtime
- kind: configure-resolver
  phase: runtime
- input: null
  kind: write-host-aliases
  phase: runtime
- kind: install-programs
  phase: runtime
- kind: serve-mirror
  phase: runtime
- input:
    sandboxImage: registry.k8s.io/pause:3.10
  kind: start-containerd
  phase: runtime
- kind: pull-images
  phase: runtime
- kind: provide-iptables
  phase: runtime
- input:
    caCert: CA
    masters:
    - 192.0.2.1
  kind: serve-api-proxy
  phase: runtime
- kind: write-authorities
  phase: control-plane
- input:
    config: |
      apiVersion: kubeadm.k8s.io/v1beta2
      kind: InitConfiguration
      localAPIEndpoint:
        advertiseAddress: 192.0.2.1
        bindPort: 6443
      nodeRegistration:
        criSocket: unix:///run/containerd/containerd.sock
        kubeletExtraArgs:
          hostname-override: m1
          node-ip: 192.0.2.1
          root-dir: /var/lib/kubelet
        name: m1
        taints: []
      ---
      apiServer:
        certSANs:
        - 127.0.0.1
        - 192.0.2.1
        - localhost
        extraArgs:
          encryption-provider-config: /etc/kubernetes/pki/secrets-decrypt.key
          service-account-issuer: https://kubernetes.default.svc.cluster.local
      apiVersion: kubeadm.k8s.io/v1beta2
      clusterName: test
      controlPlaneEndpoint: 127.0.0.1:6444
      controllerManager:
        extraArgs:
          kube-api-burst: "100"
          kube-api-qps: "50"
      dns:
        imageTag: v1.12.1
      etcd:
        local:
          dataDir: /var/lib/etcd
          extraArgs:
            initial-cluster-state: existing
            snapshot-count: "500"
          imageTag: 3.6.5-0
      imageRepository: registry.k8s.io
      kind: ClusterConfiguration
      kubernetesVersion: v1.20.3
      networking:
        dnsDomain: cluster.local
        podSubnet: 100.64.0.0/10
        serviceSubnet: 10.96.0.0/22
      scheduler: {}
    env:
      etcd: null
      kube-apiserver: null
      kube-controller-manager: null
      kube-scheduler: null
    etcd:
      initialCluster: m1=https://192.0.2.1:2380
    etcdImage: registry.k8s.io/etcd:3.6.5-0
    pods:
      etcd: 9c0e06e1711510f7db10c9d42ececb71
      kube-apiserver: a035a7938fdc9faa2a75798757264d11
      kube-controller-manager: 92b7b43bd805da86e9f9708e58c03ca5
      kube-scheduler: 92b7b43bd805da86e9f9708e58c03ca5
    sans:
    - 127.0.0.1
    - 192.0.2.1
    - localhost
  kind: write-control-plane
  phase: control-plane
- input:
    config: |
      apiVersion: kubeadm.k8s.io/v1beta2
      kind: InitConfiguration
      localAPIEndpoint:
        advertiseAddress: 192.0.2.1
        bindPort: 6443
      nodeRegistration:
        criSocket: unix:///run/containerd/containerd.sock
        kubeletExtraArgs:
          hostname-override: m1
          node-ip: 192.0.2.1
          root-dir: /var/lib/kubelet
        name: m1
        taints: []
      ---
      apiVersion: kubeadm.k8s.io/v1beta2
      certificatesDir: /nonexistent
      clusterName: test
      controlPlaneEndpoint: 127.0.0.1:6444
      imageRepository: registry.k8s.io
      kind: ClusterConfiguration
      kubernetesVersion: v1.20.3
      networking:
        dnsDomain: cluster.local
        podSubnet: 100.64.0.0/10
        serviceSubnet: 10.96.0.0/22
      ---
      apiVersion: kubelet.config.k8s.io/v1beta1
      authentication:
        x509:
          clientCAFile: /etc/kubernetes/pki/ca.crt
      cgroupDriver: ""
      clusterDNS:
      - 10.96.0.10
      failSwapOn: false
      kind: KubeletConfiguration
      resolvConf: /var/lib/sealer/node/resolv.conf
    taints:
    - effect: NoSchedule
      key: node-role.kubernetes.io/master
  kind: start-kubelet
  phase: control-plane
- kind: await-api
  phase: control-plane
- input:
    podCIDR: 100.64.0.0/10
    svcCIDR: 10.96.0.0/22
  kind: start-pod-network
  phase: addons
- kind: await-service-proxy
  phase: addons
- input:
    podCIDR: 100.64.0.0/10
    svcCIDR: 10.96.0.0/22
  kind: serve-pod-network
  phase: addons
- input:
    dns: 10.96.0.10
    domain: cluster.local
  kind: refresh-pods
  phase: addons
- kind: record-mounts
  phase: addons
- kind: probe-control-plane
  phase: addons
- kind: configure-kubectl
  phase: addons
uploaded: |
  apiVersion: kubeadm.k8s.io/v1beta2
  kind: InitConfiguration
  localAPIEndpoint:
    advertiseAddress: 192.0.2.1
    bindPort: 6443
  nodeRegistration:
    criSocket: unix:///run/containerd/containerd.sock
    kubeletExtraArgs:
      hostname-override: m1
      node-ip: 192.0.2.1
      root-dir: /var/lib/kubelet
    name: m1
    taints: []
  ---
  apiServer:
    certSANs:
    - 127.0.0.1
    - 192.0.2.1
    - localhost
  apiVersion: kubeadm.k8s.io/v1beta2
  clusterName: test
  controlPlaneEndpoint: 127.0.0.1:6444
  controllerManager: {}
  dns:
    imageTag: v1.12.1
  etcd:
    local:
      dataDir: /var/lib/etcd
      imageTag: 3.6.5-0
  imageRepository: registry.k8s.io
  kind: ClusterConfiguration
  kubernetesVersion: v1.20.3
  networking:
    dnsDomain: cluster.local
    podSubnet: 100.64.0.0/10
    serviceSubnet: 10.96.0.0/22
  scheduler: {}
  ---
  apiVersion: kubelet.config.k8s.io/v1beta1
  failSwapOn: false
  kind: KubeletConfiguration
  ---
  apiVersion: kubeproxy.config.k8s.io/v1alpha1
  kind: KubeProxyConfiguration
  mode: ""
worker:
- kind: keep-agent
  phase: fetch
- kind: check-mounts
  phase: fetch
- kind: fetch-layers
  phase: fetch
- kind: configure-kernel
  phase: runtime
- kind: configure-resolver
  phase: runtime
- input: null
  kind: write-host-aliases
  phase: runtime
- kind: install-programs
  phase: runtime
- kind: serve-mirror
  phase: runtime
- input:
    sandboxImage: registry.k8s.io/pause:3.10
  kind: start-containerd
  phase: runtime
- kind: pull-images
  phase: runtime
- kind: provide-iptables
  phase: runtime
- input:
    caCert: CA
    masters:
    - 192.0.2.1
  kind: serve-api-proxy
  phase: runtime
- input:
    config: |
      apiVersion: kubeadm.k8s.io/v1beta2
      kind: InitConfiguration
      localAPIEndpoint:
        advertiseAddress: 192.0.2.2
        bindPort: 6443
      nodeRegistration:
        criSocket: unix:///run/containerd/containerd.sock
        kubeletExtraArgs:
          hostname-override: w1
          node-ip: 192.0.2.2
          root-dir: /var/lib/kubelet
        name: w1
        taints: []
      ---
      apiVersion: kubeadm.k8s.io/v1beta2
      certificatesDir: /nonexistent
      clusterName: test
      controlPlaneEndpoint: 127.0.0.1:6444
      imageRepository: registry.k8s.io
      kind: ClusterConfiguration
      kubernetesVersion: v1.20.3
      networking:
        dnsDomain: cluster.local
        podSubnet: 100.64.0.0/10
        serviceSubnet: 10.96.0.0/22
      ---
      apiVersion: kubelet.config.k8s.io/v1beta1
      authentication:
        x509:
          clientCAFile: /etc/kubernetes/pki/ca.crt
      cgroupDriver: ""
      clusterDNS:
      - 10.96.0.10
      failSwapOn: false
      kind: KubeletConfiguration
      resolvConf: /var/lib/sealer/node/resolv.conf
  kind: start-kubelet
  phase: join
- input:
    podCIDR: 100.64.0.0/10
    svcCIDR: 10.96.0.0/22
  kind: start-pod-network
  phase: addons
- kind: await-service-proxy
  phase: addons
- input:
    podCIDR: 100.64.0.0/10
    svcCIDR: 10.96.0.0/22
  kind: serve-pod-network
  phase: addons
- input:
    dns: 10.96.0.10
    domain: cluster.local
  kind: refresh-pods
  phase: addons
- kind: record-mounts
  phase: addons
