apiVersion: v1
kind: ConfigMap
metadata: {name: hooked}
data: {{ toJson .Values.data }}
{{- range $event, $code := .Values.exit }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $event }}
  # Helm leaves such a hook when it fails, and then cannot make it again.
  annotations: {helm.sh/hook: {{ $event }}, helm.sh/hook-delete-policy: hook-succeeded}
spec:
  restartPolicy: Never
  containers: [{name: hook, image: "busybox:lab", command: [sh, -c, "exit {{ $code }}"]}]
{{- end }}
