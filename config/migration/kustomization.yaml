# config/default has these rights too, so no install needs this folder. A kustomization that lists it still builds.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
