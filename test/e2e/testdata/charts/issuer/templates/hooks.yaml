apiVersion: batch/v1
kind: Job
metadata:
  name: startup-check
  annotations: {helm.sh/hook: post-install}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: check, image: "busybox:lab", command: [sh, -c, "until nc -w 2 webhook 443 -e true; do sleep 1; done"]}]
{{- range list "pre-upgrade" "pre-delete" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ran-{{ . }}
  annotations: {helm.sh/hook: {{ . }}}
{{- end }}
