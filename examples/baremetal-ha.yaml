# Three masters and three workers on machines you already have.
apiVersion: sealer.aliyun.com/v1alpha1
kind: Cluster
metadata:
  name: prod
spec:
  image: kubernetes:v1.37.2
  provider: BAREMETAL
  ssh:
    user: ops # any user but root needs sudo
    pk: ~/.ssh/id_ed25519
  network:
    podCIDR: 100.64.0.0/10
    svcCIDR: 10.96.0.0/22
  certSANS:
    - api.example.com
  masters:
    ipList:
      - 192.0.2.11
      - 192.0.2.12
      - 192.0.2.13
  nodes:
    ipList:
      - 192.0.2.21-192.0.2.23
