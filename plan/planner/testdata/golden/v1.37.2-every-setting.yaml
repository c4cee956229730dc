digests:
  CoreDNS: 25b3a5525597504bf231328331636871
  chart apps/web: 761544f8dfc93da589d8f34bb2256e0b
  command ./once.sh (7a8138): once
  command kubectl apply (5a5f1b): 84e7171b3bc6af6e4e8f1f37defce69e
  command kubectl wait (0a23a0): 84e7171b3bc6af6e4e8f1f37defce69e
  dns.nodeLocal: 64eaef0dc99022c759ab7023bb330196
  ingress: affe3b1b4b749b271f4f294c185ddfdd
  kube-proxy: b0894ed9c94de7165e8ee3d3310c50b4
  manifest https://example.com/a.yaml: 30c4a733871d95f9c7bfbce48a8d3f5c
  manifest inline-1: 7cc8235bf2c1cbf64dbc0ab5ba9791c5
  publish-config: f3fdea44e20868b25838b8005444fec1
  rendered files: 66b59d4e0e84a463957f484eeb7d561e
  rewrite-secrets: 1f37d92527a62ea3323ddc7346914ec5
master:
- kind: keep-agent
  phase: fetch
- kind: check-mounts
  phase: fetch
- kind: fetch-layers
  phase: fetch
- input:
    dir: /var/lib/sealer/data/test/rootfs
  kind: write-rootfs
  phase: runtime
- input:
    dir: /var/lib/sealer/data/test/rootfs
    env:
      ContainerRuntime: containerd
      DNSSvcIP: 10.96.0.10
      HostIP: 192.0.2.1
      KubeSvcIP: 10.96.0.1
      PodCIDR: 100.64.0.0/10
      RegistryDomain: sea.hub
      RegistryPort: "5000"
      RegistryURL: sea.hub:5000
      SITE: north
      SvcCIDR: 10.96.0.0/22
    runs:
    - key: hello at PreClean
      occasion: before-clean
      text: echo hello
  kind: keep-clean-scripts
  phase: runtime
- kind: configure-kernel
  phase: runtime
- kind: configure-resolver
  phase: runtime
- input:
  - hostnames:
    - hub.example.com
    ip: 192.0.2.9
  kind: write-host-aliases
  phase: runtime
- kind: install-programs
  phase: runtime
- kind: serve-mirror
  phase: runtime
- input:
    proxy:
      httpsProxy: http://proxy.example.com:3128
      noProxy:
      - .example.com
      - localhost
      - 127.0.0.0/8
      - .svc
      - .example.local
      - 100.64.0.0/10
      - 10.96.0.0/22
    registries:
    - ca: its CA
      host: hub.example.com
      mirrorFor:
      - docker.io
      password: secret
      username: user
    sandboxImage: hub.example.com/pause:1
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
- input: 169.254.20.10
  kind: hold-dns-address
  phase: runtime
- kind: write-authorities
  phase: control-plane
- input:
    auditLog: true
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
        - api.example.com
        - kubernetes.default.svc.example.local
        - lb.example.com
        - localhost
        extraArgs:
        - name: admission-control-config-file
          value: /etc/kubernetes/pod-security-baseline.yaml
        - name: api
          value: "1"
        - name: audit-log-maxage
          value: "30"
        - name: audit-log-maxbackup
          value: "10"
        - name: audit-log-maxsize
          value: "100"
        - name: audit-log-path
          value: /var/log/kube-audit/audit-log.json
        - name: audit-policy-file
          value: /etc/kubernetes/audit-policy.yaml
        - name: encryption-provider-config
          value: /etc/kubernetes/pki/secrets-encrypt.key
        - name: service-account-issuer
          value: https://kubernetes.default.svc.example.local
        extraEnvs:
        - name: GOGC
          value: "50"
        extraVolumes:
        - hostPath: /srv/api
          mountPath: /srv
          name: extra
          pathType: Directory
          readOnly: true
        - hostPath: /etc/kubernetes/audit-policy.yaml
          mountPath: /etc/kubernetes/audit-policy.yaml
          name: sealer-audit-policy
          pathType: File
          readOnly: true
        - hostPath: /var/log/kube-audit
          mountPath: /var/log/kube-audit
          name: sealer-audit-log
          pathType: DirectoryOrCreate
        - hostPath: /etc/kubernetes/pod-security-baseline.yaml
          mountPath: /etc/kubernetes/pod-security-baseline.yaml
          name: sealer-pod-security
          pathType: File
          readOnly: true
      apiVersion: kubeadm.k8s.io/v1beta4
      clusterName: test
      controlPlaneEndpoint: 127.0.0.1:6444
      controllerManager:
        extraArgs:
        - name: controllers
          value: "1"
        - name: kube-api-burst
          value: "100"
        - name: kube-api-qps
          value: "50"
        extraEnvs:
        - name: GOGC
          value: "50"
        extraVolumes:
        - hostPath: /srv/controllers
          mountPath: /srv
          name: extra
          pathType: Directory
          readOnly: true
      dns:
        imageTag: v1.12.1
      encryptionAlgorithm: ECDSA-P256
      etcd:
        local:
          dataDir: /var/lib/etcd
          extraArgs:
          - name: etcd
            value: "1"
          - name: initial-cluster-state
            value: existing
          - name: snapshot-count
            value: "500"
          extraEnvs:
          - name: GOGC
            value: "50"
          extraVolumes:
          - hostPath: /srv/etcd
            mountPath: /srv
            name: extra
            pathType: Directory
            readOnly: true
          imageTag: 3.6.5-0
      featureGates:
        A: true
      imageRepository: registry.k8s.io
      kind: ClusterConfiguration
      kubernetesVersion: v1.37.2
      networking:
        dnsDomain: example.local
        podSubnet: 100.64.0.0/10
        serviceSubnet: 10.96.0.0/22
      scheduler:
        extraArgs:
        - name: scheduler
          value: "1"
        extraEnvs:
        - name: GOGC
          value: "50"
        extraVolumes:
        - hostPath: /srv/scheduler
          mountPath: /srv
          name: extra
          pathType: Directory
          readOnly: true
    etcd:
      initialCluster: m1=https://192.0.2.1:2380
    etcdImage: registry.k8s.io/etcd:3.6.5-0
    podSecurity: baseline
    pods:
      etcd: 03c87b8cfe24a2f2ebe07516ddcb6a7f
      kube-apiserver: 0e700acb13b0d6f1ee8a0ec22542ab35
      kube-controller-manager: 4e5fe2889a71524912eb31288422c2ca
      kube-scheduler: f6f8698cf37a7990e35982bdbb127138
    sans:
    - 127.0.0.1
    - 192.0.2.1
    - api.example.com
    - kubernetes.default.svc.example.local
    - lb.example.com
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
        - name: max-pods
          value: "50"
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
        dnsDomain: example.local
        podSubnet: 100.64.0.0/10
        serviceSubnet: 10.96.0.0/22
      ---
      apiVersion: kubelet.config.k8s.io/v1beta1
      authentication:
        x509:
          clientCAFile: /etc/kubernetes/pki/ca.crt
      cgroupDriver: ""
      clusterDNS:
      - 169.254.20.10
      failCgroupV1: false
      failSwapOn: false
      kind: KubeletConfiguration
      podPidsLimit: 100
      resolvConf: /var/lib/sealer/node/resolv.conf
    taints:
    - effect: NoSchedule
      key: node-role.kubernetes.io/control-plane
  kind: start-kubelet
  phase: control-plane
- kind: await-api
  phase: control-plane
- input:
    mtu: 1400
    podCIDR: 100.64.0.0/10
    svcCIDR: 10.96.0.0/22
  kind: start-pod-network
  phase: addons
- kind: await-service-proxy
  phase: addons
- input:
    mtu: 1400
    podCIDR: 100.64.0.0/10
    svcCIDR: 10.96.0.0/22
  kind: serve-pod-network
  phase: addons
- input:
    dns: 169.254.20.10
    domain: example.local
    mtu: 1400
  kind: refresh-pods
  phase: addons
- kind: record-mounts
  phase: addons
- kind: probe-control-plane
  phase: addons
- input:
    dir: /var/lib/sealer/data/test/rootfs
    env:
      ContainerRuntime: containerd
      DNSSvcIP: 10.96.0.10
      HostIP: 192.0.2.1
      KubeSvcIP: 10.96.0.1
      PodCIDR: 100.64.0.0/10
      RegistryDomain: sea.hub
      RegistryPort: "5000"
      RegistryURL: sea.hub:5000
      SITE: north
      SvcCIDR: 10.96.0.0/22
    runs:
    - key: hello at post-init-host
      text: echo hello
  kind: run-node-scripts
  phase: addons
- input:
    dir: /var/lib/sealer/data/test/rootfs
    env:
      ContainerRuntime: containerd
      DNSSvcIP: 10.96.0.10
      HostIP: 192.0.2.1
      KubeSvcIP: 10.96.0.1
      PodCIDR: 100.64.0.0/10
      RegistryDomain: sea.hub
      RegistryPort: "5000"
      RegistryURL: sea.hub:5000
      SITE: north
      SvcCIDR: 10.96.0.0/22
    runs:
    - key: hello at PostInstall
      text: echo hello
  kind: run-last-scripts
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
    - api.example.com
    - kubernetes.default.svc.example.local
    - lb.example.com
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
  featureGates:
    A: true
  imageRepository: registry.k8s.io
  kind: ClusterConfiguration
  kubernetesVersion: v1.37.2
  networking:
    dnsDomain: example.local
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
  oomScoreAdj: -1
worker:
- kind: keep-agent
  phase: fetch
- kind: check-mounts
  phase: fetch
- kind: fetch-layers
  phase: fetch
- input:
    dir: /var/lib/sealer/data/test/rootfs
  kind: write-rootfs
  phase: runtime
- input:
    dir: /var/lib/sealer/data/test/rootfs
    env:
      ContainerRuntime: containerd
      DNSSvcIP: 10.96.0.10
      HostIP: 192.0.2.2
      KubeSvcIP: 10.96.0.1
      PodCIDR: 100.64.0.0/10
      RegistryDomain: sea.hub
      RegistryPort: "5000"
      RegistryURL: sea.hub:5000
      SITE: north
      SvcCIDR: 10.96.0.0/22
    runs:
    - key: hello at PreClean
      occasion: before-clean
      text: echo hello
  kind: keep-clean-scripts
  phase: runtime
- kind: configure-kernel
  phase: runtime
- kind: configure-resolver
  phase: runtime
- input:
  - hostnames:
    - hub.example.com
    ip: 192.0.2.9
  kind: write-host-aliases
  phase: runtime
- kind: install-programs
  phase: runtime
- kind: serve-mirror
  phase: runtime
- input:
    proxy:
      httpsProxy: http://proxy.example.com:3128
      noProxy:
      - .example.com
      - localhost
      - 127.0.0.0/8
      - .svc
      - .example.local
      - 100.64.0.0/10
      - 10.96.0.0/22
    registries:
    - ca: its CA
      host: hub.example.com
      mirrorFor:
      - docker.io
      password: secret
      username: user
    sandboxImage: hub.example.com/pause:1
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
- input: 169.254.20.10
  kind: hold-dns-address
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
        - name: max-pods
          value: "50"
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
        dnsDomain: example.local
        podSubnet: 100.64.0.0/10
        serviceSubnet: 10.96.0.0/22
      ---
      apiVersion: kubelet.config.k8s.io/v1beta1
      authentication:
        x509:
          clientCAFile: /etc/kubernetes/pki/ca.crt
      cgroupDriver: ""
      clusterDNS:
      - 169.254.20.10
      failCgroupV1: false
      failSwapOn: false
      kind: KubeletConfiguration
      podPidsLimit: 100
      resolvConf: /var/lib/sealer/node/resolv.conf
    taints:
    - effect: NoSchedule
      key: edge
  kind: start-kubelet
  phase: join
- input:
    mtu: 1400
    podCIDR: 100.64.0.0/10
    svcCIDR: 10.96.0.0/22
  kind: start-pod-network
  phase: addons
- kind: await-service-proxy
  phase: addons
- input:
    mtu: 1400
    podCIDR: 100.64.0.0/10
    svcCIDR: 10.96.0.0/22
  kind: serve-pod-network
  phase: addons
- input:
    dns: 169.254.20.10
    domain: example.local
    mtu: 1400
  kind: refresh-pods
  phase: addons
- kind: record-mounts
  phase: addons
- input:
    dir: /var/lib/sealer/data/test/rootfs
    env:
      ContainerRuntime: containerd
      DNSSvcIP: 10.96.0.10
      HostIP: 192.0.2.2
      KubeSvcIP: 10.96.0.1
      PodCIDR: 100.64.0.0/10
      RegistryDomain: sea.hub
      RegistryPort: "5000"
      RegistryURL: sea.hub:5000
      SITE: north
      SvcCIDR: 10.96.0.0/22
    runs:
    - key: hello at post-init-host
      text: echo hello
  kind: run-node-scripts
  phase: addons
- input:
    dir: /var/lib/sealer/data/test/rootfs
    env:
      ContainerRuntime: containerd
      DNSSvcIP: 10.96.0.10
      HostIP: 192.0.2.2
      KubeSvcIP: 10.96.0.1
      PodCIDR: 100.64.0.0/10
      RegistryDomain: sea.hub
      RegistryPort: "5000"
      RegistryURL: sea.hub:5000
      SITE: north
      SvcCIDR: 10.96.0.0/22
    runs:
    - key: hello at PostInstall
      text: echo hello
  kind: run-last-scripts
  phase: addons
