apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: ProviderPolicy
metadata:
  name: mirrors
spec:
  imageMirrors:
    - { from: registry.k8s.io, to: mirror.example.com/k8s }
    - { from: gcr.io, to: mirror.example.com/gcr }
