# Optional, beside config/default: the rights to migrate stored objects when a release drops an API version.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
