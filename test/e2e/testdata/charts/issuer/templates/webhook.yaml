{{- $host := printf "webhook.%s.svc" .Release.Namespace }}
{{- $made := genSelfSignedCert $host nil (list $host) 30 }}
{{- $tls := dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) }}
{{- $tls = (lookup "v1" "Secret" .Release.Namespace "webhook").data | default $tls }}
apiVersion: v1
kind: Secret
metadata: {name: webhook}
data: {{ toJson $tls }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: webhook}
spec:
  selector: {matchLabels: {app: webhook}}
  template:
    metadata: {labels: {app: webhook, chart: "{{ .Chart.Version }}"}}
    spec:
      terminationGracePeriodSeconds: 0
      volumes: [{name: tls, secret: {secretName: webhook}}]
      containers:
      - name: webhook
        image: registry.k8s.io/webhook:lab
        # The site's own manifest has this Secret.
        envFrom: [{secretRef: {name: site}}]
        volumeMounts: [{name: tls, mountPath: /tls}]
        readinessProbe: {tcpSocket: {port: 10250}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: webhook}
spec: {selector: {app: webhook}, ports: [{port: 443, targetPort: 10250}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: issuer}
webhooks:
- name: webhook.issuer.test
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  timeoutSeconds: 3
  rules: [{apiGroups: [issuer.test], apiVersions: [v1], resources: ["*"], operations: [CREATE, UPDATE, DELETE]}]
  clientConfig:
    service: {name: webhook, namespace: {{ .Release.Namespace }}}
    caBundle: {{ get $tls "tls.crt" }}
