apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "${NAME}"}
rules:
- {apiGroups: [""], resources: [pods, namespaces], verbs: [list, watch]}
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "${NAME}"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "${NAME}"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "${GROUP}"}]
