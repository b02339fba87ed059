apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: CoreProvider
metadata:
  name: cluster-api
  namespace: capi-system
spec:
  # renovate: depName=kubernetes-sigs/cluster-api
  version: v1.13.5
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: InfrastructureProvider
metadata:
  name: aws
  namespace: capa-system
spec:
  # renovate: depName=kubernetes-sigs/cluster-api-provider-aws
  version: v2.11.1
