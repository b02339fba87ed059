apiVersion: v1
kind: Namespace
metadata:
  name: capi-system
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: CoreProvider
metadata:
  name: cluster-api
  namespace: capi-system
spec:
  variables:
    CLUSTER_TOPOLOGY: "true"
  patches:
    - name: memory
      target: { kind: Deployment }
      type: strategic
      patch: |
        spec:
          template:
            spec:
              containers:
                - name: manager
                  resources: {limits: {memory: 1Gi}}
