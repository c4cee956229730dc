apiVersion: v1
kind: ServiceAccount
metadata: {name: logging, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "sealer:logging"}
rules:
- {apiGroups: [""], resources: [pods, namespaces], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "sealer:logging"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "sealer:logging"}
subjects: [{kind: ServiceAccount, name: logging, namespace: kube-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: logging, namespace: kube-system}
data:
  fluent-bit.conf: |
    [SERVICE]
        Parsers_File /fluent-bit/etc/parsers.conf
    [INPUT]
        Name             tail
        Tag              kube.*
        Path             /var/log/containers/*.log
        Exclude_Path     /var/log/containers/logging-*_kube-system_*.log
        multiline.parser cri
        Mem_Buf_Limit    16MB
        Skip_Long_Lines  On
    [FILTER]
        Name  kubernetes
        Match kube.*
    [OUTPUT]
        Name   stdout
        Match  *
        Format json_lines
    @INCLUDE /etc/logging/*.output.conf
  # An include that matches no file is an error.
  none.output.conf: "# Your own outputs go in the ConfigMap logging-outputs.\n"
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logging, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: logging}}
  template:
    metadata: {labels: {k8s-app: logging}}
    spec:
      serviceAccountName: logging
      tolerations: [{operator: Exists}]
      containers:
      - name: fluent-bit
        image: ${IMAGE}
        args: [--config, /etc/logging/fluent-bit.conf]
        resources: {requests: {cpu: 20m, memory: 32Mi}}
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: logs, mountPath: /var/log, readOnly: true}
        - {name: config, mountPath: /etc/logging, readOnly: true}
      volumes:
      - {name: logs, hostPath: {path: /var/log}}
      - name: config
        projected:
          sources:
          - configMap: {name: logging}
          - configMap: {name: logging-outputs, optional: true}
