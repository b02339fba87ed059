apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - aws-variables.sops.yaml
  - mirrors.yaml
patches:
  - path: providers.yaml
