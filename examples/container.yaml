# One master and one worker, as containers on a Docker engine.
apiVersion: sealer.aliyun.com/v1alpha1
kind: Cluster
metadata:
  name: dev
spec:
  image: kubernetes:v1.37.2
  provider: CONTAINER
  masters:
    count: 1
    cpu: 2
    memory: 2.5 # GiB
  nodes:
    count: 1
    cpu: 2
    memory: 2
  hostOverrides:
    - address: dev-node-1
      labels:
        tier: web
