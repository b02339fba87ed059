apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - core.yaml
  - aws.yaml
  - policy.yaml
configurations:
  - name-references.yaml
