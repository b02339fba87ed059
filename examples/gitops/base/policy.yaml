# What holds for every provider in every environment.
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: ProviderPolicy
metadata:
  name: company
spec:
  patches:
    - name: priority
      target: { kind: Deployment }
      patch: |
        spec:
          template:
            spec:
              priorityClassName: system-cluster-critical
  manifests: |
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata:
      name: ${PROVIDER_LABEL}
    spec:
      maxUnavailable: 1
      selector:
        matchLabels:
          cluster.x-k8s.io/provider: ${PROVIDER_LABEL}
