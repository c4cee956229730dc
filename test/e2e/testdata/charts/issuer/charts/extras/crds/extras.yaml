apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: extras.issuer.test}
spec:
  group: issuer.test
  scope: Cluster
  names: {kind: Extra, plural: extras}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
