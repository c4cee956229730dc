# Settings that can be edited and applied for the life of a cluster.
apiVersion: sealer.aliyun.com/v1alpha1
kind: Cluster
metadata:
  name: prod
spec:
  image: registry.example.com/infra/kubernetes:v1.37.2
  masters: {ipList: [192.0.2.11-192.0.2.13]}
  nodes: {ipList: [192.0.2.21-192.0.2.40]}
  hostAliases:
    - {ip: 192.0.2.9, hostnames: [registry.example.com]}
  proxy: {httpsProxy: "http://proxy.example.com:3128", noProxy: [.example.com]}
  registries:
    - host: registry.example.com
      mirrorFor: [docker.io]
      caFile: ca.pem
      username: robot
      password: {fromEnv: REGISTRY_PASSWORD}
  kubernetes:
    apiServer:
      auditLog: true
      extraArgs: {event-ttl: 4h}
      extraEnv: [GOMAXPROCS=4]
      extraVolumes: ["/etc/oidc:/etc/oidc:ro"]
    kubelet: {extraArgs: {max-pods: 200}}
  dns:
    upstreams: [192.0.2.53]
    nodeLocal: {ipAddress: 169.254.20.10}
  addons:
    metricsServer: {enabled: true}
    ingress:
      enabled: true
      nodeSelector: {edge: "true"}
      tolerations: [{key: edge, operator: Exists}]
      updateStrategy: {rollingUpdate: {maxUnavailable: 25%}}
  manifests:
    - storage.yaml
    - |
      apiVersion: v1
      kind: Namespace
      metadata: {name: acme}
  charts:
    - {name: product, namespace: acme, valuesFiles: [site.yaml]}
  management:
    autoUpgrade: true
    maintenanceWindow: {days: [Sat], start: "02:00", duration: 4h, timeZone: Asia/Shanghai}
  upgrade:
    maxUnavailableWorker: 2
    drain: {deleteLocalData: true, timeout: 300}
  backup:
    interval: 6h
    retention: 8
    dir: /srv/backups
    # To encrypt the archives, list the public key that age-keygen prints, and keep its private key safe.
    # recipients: [age1...]
    # With recipients, one archive in each interval can go to a bucket too.
    # s3: {endpoint: s3.example.com, bucket: backups, accessKey: {fromEnv: S3_ACCESS_KEY}, secretKey: {fromEnv: S3_SECRET_KEY}}
