digests:
  CoreDNS: 5394ad47c995ea77573209516352be14
  kube-proxy: a42303bab0824f0196924542171e030f
  publish-config: 692ea59948a2bc37b53e4f8fbab09cd3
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
      apiVersion: kubeadm.k8s.io/v1beta4
      kind: InitConfiguration
      localAPIEndpoint:
        advertiseAddress: 192.0.2.1
        bindPort: 6443
      nodeRegistration:
        criSocket: unix:///run/containerd/containerd.sock
        kubeletExtraArgs:
        - name: hostname-override
          value: m1
        - name: node-ip
          value: 192.0.2.1
        - name: root-dir
          value: /var/lib/kubelet
        name: m1
        taints: []
      patches:
        directory: /var/lib/sealer/kubeadm/patches
      ---
      apiServer:
        certSANs:
        - 127.0.0.1
        - 192.0.2.1
        - localhost
        extraArgs:
        - name: encryption-provider-config
          value: /etc/kubernetes/pki/secrets-decrypt.key
        - name: service-account-issuer
          value: https://kubernetes.default.svc.cluster.local
      apiVersion: kubeadm.k8s.io/v1beta4
      clusterName: test
      controlPlaneEndpoint: 127.0.0.1:6444
      controllerManager:
        extraArgs:
        - name: kube-api-burst
          value: "100"
        - name: kube-api-qps
          value: "50"
      dns:
        imageTag: v1.12.1
      encryptionAlgorithm: ECDSA-P256
      etcd:
        local:
          dataDir: /var/lib/etcd
          extraArgs:
          - name: initial-cluster-state
            value: existing
          - name: snapshot-count
            value: "500"
          imageTag: 3.6.5-0
      imageRepository: registry.k8s.io
      kind: ClusterConfiguration
      kubernetesVersion: v1.37.2
      networking:
        dnsDomain: cluster.local
        podSubnet: 100.64.0.0/10
        serviceSubnet: 10.96.0.0/22
      scheduler: {}
    etcd:
      initialCluster: m1=https://192.0.2.1:2380
    etcdImage: registry.k8s.io/etcd:3.6.5-0
    pods:
      etcd: fb1df3ab1b57f277cb5287dbd100ebde
      kube-apiserver: e1ef92fe0377a44a1df93ee601f88810
      kube-controller-manager: 6ad5c7aa7d36e5b97956849b9404daa9
      kube-scheduler: 6ad5c7aa7d36e5b97956849b9404daa9
    sans:
    - 127.0.0.1
    - 192.0.2.1
    - localhost
  kind: write-control-plane
  phase: control-plane
- input:
    config: |
      apiVersion: kubeadm.k8s.io/v1beta4
      kind: InitConfiguration
      localAPIEndpoint:
        advertiseAddress: 192.0.2.1
        bindPort: 6443
      nodeRegistration:
        criSocket: unix:///run/containerd/containerd.sock
        kubeletExtraArgs:
        - name: hostname-override
          value: m1
        - name: node-ip
          value: 192.0.2.1
        - name: root-dir
          value: /var/lib/kubelet
        name: m1
        taints: []
      patches:
        directory: /var/lib/sealer/kubeadm/patches
      ---
      apiVersion: kubeadm.k8s.io/v1beta4
      certificatesDir: /nonexistent
      clusterName: test
      controlPlaneEndpoint: 127.0.0.1:6444
      imageRepository: registry.k8s.io
      kind: ClusterConfiguration
      kubernetesVersion: v1.37.2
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
      failCgroupV1: false
      failSwapOn: false
      kind: KubeletConfiguration
      resolvConf: /var/lib/sealer/node/resolv.conf
    taints:
    - effect: NoSchedule
      key: node-role.kubernetes.io/control-plane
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
  apiVersion: kubeadm.k8s.io/v1beta4
  kind: InitConfiguration
  localAPIEndpoint:
    advertiseAddress: 192.0.2.1
    bindPort: 6443
  nodeRegistration:
    criSocket: unix:///run/containerd/containerd.sock
    kubeletExtraArgs:
    - name: hostname-override
      value: m1
    - name: node-ip
      value: 192.0.2.1
    - name: root-dir
      value: /var/lib/kubelet
    name: m1
    taints: []
  ---
  apiServer:
    certSANs:
    - 127.0.0.1
    - 192.0.2.1
    - localhost
  apiVersion: kubeadm.k8s.io/v1beta4
  clusterName: test
  controlPlaneEndpoint: 127.0.0.1:6444
  controllerManager: {}
  dns:
    imageTag: v1.12.1
  encryptionAlgorithm: ECDSA-P256
  etcd:
    local:
      dataDir: /var/lib/etcd
      imageTag: 3.6.5-0
  imageRepository: registry.k8s.io
  kind: ClusterConfiguration
  kubernetesVersion: v1.37.2
  networking:
    dnsDomain: cluster.local
    podSubnet: 100.64.0.0/10
    serviceSubnet: 10.96.0.0/22
  scheduler: {}
  ---
  apiVersion: kubelet.config.k8s.io/v1beta1
  failCgroupV1: false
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
      apiVersion: kubeadm.k8s.io/v1beta4
      kind: InitConfiguration
      localAPIEndpoint:
        advertiseAddress: 192.0.2.2
        bindPort: 6443
      nodeRegistration:
        criSocket: unix:///run/containerd/containerd.sock
        kubeletExtraArgs:
        - name: hostname-override
          value: w1
        - name: node-ip
          value: 192.0.2.2
        - name: root-dir
          value: /var/lib/kubelet
        name: w1
        taints: []
      patches:
        directory: /var/lib/sealer/kubeadm/patches
      ---
      apiVersion: kubeadm.k8s.io/v1beta4
      certificatesDir: /nonexistent
      clusterName: test
      controlPlaneEndpoint: 127.0.0.1:6444
      imageRepository: registry.k8s.io
      kind: ClusterConfiguration
      kubernetesVersion: v1.37.2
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
      failCgroupV1: false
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
