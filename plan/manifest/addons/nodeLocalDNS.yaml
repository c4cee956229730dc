apiVersion: v1
kind: ConfigMap
metadata: {name: node-local-dns, namespace: kube-system}
data:
  Corefile: |
    .:53 {
        bind ${ADDRESS}
        errors
        health ${ADDRESS}:9254
        cache 30 {
            denial 9984 5
        }
        forward . ${CLUSTER_DNS} {
            force_tcp
        }
    }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node-local-dns, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: node-local-dns}}
  # CoreDNS shares its ports, so the new pod answers before the old one stops.
  updateStrategy: {rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}}
  template:
    metadata: {labels: {k8s-app: node-local-dns}}
    spec:
      hostNetwork: true
      dnsPolicy: Default
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers:
      - name: coredns
        image: ${IMAGE}
        args: [-conf, /etc/coredns/Corefile]
        resources: {requests: {cpu: 20m, memory: 20Mi}}
        readinessProbe: {httpGet: {host: "${ADDRESS}", port: 9254, path: /health}, periodSeconds: 3}
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {add: [NET_BIND_SERVICE], drop: [ALL]}
        volumeMounts: [{name: config, mountPath: /etc/coredns, readOnly: true}]
      volumes: [{name: config, configMap: {name: node-local-dns}}]
