cluster_name: Site_One.prod
kubernetes_version: v1.33.4-rancher1-1
ssh_key_path: keys/site
prefix_path: /opt/rke
bastion_host: {address: jump.example.com, port: 2200, user: me}
nodes:
- address: 192.0.2.1
  user: ops
  role: [controlplane, etcd]
  hostname_override: First
  internal_address: 198.51.100.1
- {address: 192.0.2.2, user: ops, role: [controlplane, etcd, worker], port: "22"}
- {address: 192.0.2.3, user: ops, role: [controlplane, etcd, worker], ssh_key_path: keys/third}
- address: 192.0.2.4
  port: 2222
  user: ops
  role: [worker]
  labels: {tier: 1.10}
  taints: [{key: db, value: true, effect: NoSchedule}]
- {address: 192.0.2.5, user: ops, role: [etcd]}
services:
  etcd:
    backup_config: {interval_hours: 6, retention: 14}
    extra_env: [GOGC=50]
  kube-api:
    service_cluster_ip_range: 10.50.0.0/16
    service_node_port_range: 30000-30100
    always_pull_images: true
    secrets_encryption_config: {enabled: true}
    extra_binds: ["/srv/a:/a:ro"]
  kubelet:
    cluster_domain: site.example
    extra_args: {max-pods: 250}
  kubeproxy:
    extra_args: {proxy-mode: nftables}
network: {plugin: canal, mtu: 1400}
authentication: {sans: [api.example.com]}
private_registries: [{url: hub.example.com, user: robot, password: 000123}]
system_images: {coredns: "hub.example.com/dns:1", alpine: "rancher/rke-tools:v0.1.66"}
dns: {upstreamnameservers: [192.0.2.53], nodelocal: {ip_address: 169.254.20.10}}
monitoring: {provider: none}
ingress:
  node_selector: {node-role.kubernetes.io/worker: "true"}
  tolerations: [{key: db, operator: Exists}]
  update_strategy: {strategy: RollingUpdate, rollingUpdate: {maxUnavailable: 2}}
upgrade_strategy:
  max_unavailable_worker: 20%
  drain: true
  node_drain_input: {ignore_daemonsets: false, timeout: 60}
addons: |
  apiVersion: v1
  kind: Namespace
  metadata: {name: acme}
addons_include: [more.yaml]
