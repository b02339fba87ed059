apiVersion: v1
kind: Namespace
metadata:
  name: capa-system
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: InfrastructureProvider
metadata:
  name: aws
  namespace: capa-system
spec:
  configSecret:
    name: aws-variables
  variables:
    CAPA_LOGLEVEL: "2"
