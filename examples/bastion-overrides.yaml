# Hosts behind a jump host, with a second network for the cluster's own traffic.
apiVersion: sealer.aliyun.com/v1alpha1
kind: Cluster
metadata:
  name: site
spec:
  image: kubernetes:v1.37.2
  ssh:
    user: ops
    passwd: {fromEnv: SSH_PASSWORD}
    bastion:
      address: "jump.example.com:2200"
      user: me
      agent: true
  network:
    nodeCIDR: 198.51.100.0/24
    mtu: 1400
    proxyMode: nftables
  dataRoot: /data
  controlPlaneEndpoint: api.example.com
  masters:
    ipList: [192.0.2.11-192.0.2.13]
  nodes:
    ipList:
      - 192.0.2.21
      - 192.0.2.22:2222
  hostOverrides:
    - address: 192.0.2.21
      internalAddress: 198.51.100.21
      nodeName: db1
      ssh:
        user: dba
        passwd: {fromFile: /run/secrets/db1}
      labels:
        disk: ssd
      taints: ["db=true:NoSchedule"]
