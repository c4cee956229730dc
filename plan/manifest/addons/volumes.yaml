# The masters' node services mark it as the default. It names no reclaimPolicy, so the operator may make it anew with another.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: "${CLASS}"}
provisioner: ${PROVISIONER}
volumeBindingMode: WaitForFirstConsumer
---
# A host looks at the PersistentVolume itself before it makes or removes a directory.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "sealer:local-volumes"}
rules: [{apiGroups: [""], resources: [persistentvolumes], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "sealer:local-volumes"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "sealer:local-volumes"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "${GROUP}"}]
