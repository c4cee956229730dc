apiVersion: v2
name: issuer
version: 1.0.0
dependencies: [{name: extras, version: 1.0.0, condition: extras.enabled}]
