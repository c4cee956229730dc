apiVersion: v1
kind: ServiceAccount
metadata: {name: ingress, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "sealer:ingress"}
rules:
- {apiGroups: [""], resources: [services, secrets, nodes], verbs: [get, list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
- {apiGroups: [networking.k8s.io], resources: [ingresses, ingressclasses], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "sealer:ingress"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "sealer:ingress"}
subjects: [{kind: ServiceAccount, name: ingress, namespace: kube-system}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: traefik
  annotations: {ingressclass.kubernetes.io/is-default-class: "true"}
spec: {controller: traefik.io/ingress-controller}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: ingress, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: ingress}}
  template:
    metadata: {labels: {k8s-app: ingress}}
    spec:
      serviceAccountName: ingress
      containers:
      - name: traefik
        image: ${IMAGE}
        args:
        - --providers.kubernetesingress=true
        - --entrypoints.web.address=:8000
        - --entrypoints.websecure.address=:8443
        - --entrypoints.websecure.http.tls=true
        - --entrypoints.traefik.address=:8080
        - --ping=true
        - --global.checknewversion=false
        - --global.sendanonymoususage=false
        ports:
        - {name: http, containerPort: 8000, hostPort: 80}
        - {name: https, containerPort: 8443, hostPort: 443}
        resources: {requests: {cpu: 50m, memory: 64Mi}}
        readinessProbe: {httpGet: {port: 8080, path: /ping}, periodSeconds: 3}
        securityContext:
          runAsUser: 65532
          runAsNonRoot: true
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
