apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterissuers.issuer.test}
spec:
  group: issuer.test
  scope: Cluster
  names: {kind: ClusterIssuer, plural: clusterissuers}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              subject: {type: string}
              # Version 2 adds: rotation: {type: string}
