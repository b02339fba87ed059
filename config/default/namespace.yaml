apiVersion: v1
kind: Namespace
metadata:
  name: capi-operator-system
  # A GitOps prune leaves the namespace, since Providers and their Secrets may be in it.
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
