{{/* Annotations that make Helm, Argo CD and Flux leave an object in place. Deleting a Provider uninstalls it. */}}
{{- define "provider-operator.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
argocd.argoproj.io/compare-options: IgnoreExtraneous
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{/* Prints something if the value says false. Argo CD, Terraform and --set-string pass a boolean as a string. */}}
{{- define "provider-operator.isOff" }}
{{- if regexMatch "^(?i:false|f|0|no|n|off)$" (toString .) }}off{{ end }}
{{- end }}

{{/* Removes null, "", {} and [] from a dict, in place. `false` and 0 say something, and stay. */}}
{{- define "provider-operator.dropEmpty" }}
{{- range $key, $value := . }}
{{- if has (toJson $value) (list "null" `""` "{}" "[]") }}{{ $_ := unset $ $key }}{{ end }}
{{- end }}
{{- end }}

{{/* Fills the dict `spec` for one provider, from what is `given` for it and from the values that providers share. */}}
{{- define "provider-operator.fillSpec" }}
{{- $own := omit (deepCopy .given) "enabled" "namespace" "createNamespace" "labels" }}
{{- include "provider-operator.dropEmptyFields" $own }}
{{- if has .type (list "infrastructure" "ipam") }}
{{- range $field, $shared := dict "additionalDeployments" .values.additionalDeployments "fetchConfig" (get (default dict .values.fetchConfig) .name) }}
{{- if and $shared (not (hasKey $own $field)) }}{{ $_ := set $own $field $shared }}{{ end }}
{{- end }}
{{- end }}

{{- $defaults := deepCopy (default dict .values.providerDefaults) }}
{{- range $field := list "manifestPatches" "patchesFrom" "patches" "imageMirrors" }}
{{- $_ := set $own $field (concat (default list (get $defaults $field)) (default list (get $own $field))) }}
{{- end }}
{{- $spec := mergeOverwrite .spec $defaults $own }}

{{- /* As in upstream's chart, the shared name and namespace each win over the provider's own. */}}
{{- $secret := default dict $spec.configSecret }}
{{- range $field, $value := default dict .values.configSecret }}
{{- if $value }}{{ $_ := set $secret $field $value }}{{ end }}
{{- end }}
{{- $_ := set $spec "configSecret" (ternary $secret dict (not (empty $secret.name))) }}

{{- /* Upstream's chart prints these without quotes, so a string that YAML reads as a boolean serves there as one. */}}
{{- range $map := list (default dict ($spec.manager).featureGates) (default dict ($spec.manager).metrics) }}
{{- range $key, $value := $map }}
{{- if kindIs "string" $value }}
{{- $read := (fromYaml (printf "value: %s" $value)).value }}
{{- if kindIs "bool" $read }}{{ $_ := set $map $key $read }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- include "provider-operator.dropEmptyFields" $spec }}
{{- end }}

{{/* Drops the empty keys of a spec that upstream's chart drops. The API server refuses several of them. */}}
{{- define "provider-operator.dropEmptyFields" }}
{{- range list (.manager).metrics .manager .configSecret .additionalManifests . }}
{{- include "provider-operator.dropEmpty" . }}
{{- end }}
{{- end }}

{{/*
Without --wait, Helm 4 creates the chart's CRDs and looks their kinds up at once, before the API server serves them.
Templates are rendered between the two, so this polls until each CRD is established, and half a second more for
discovery to follow. It gives up after a minute. With no cluster, `lookup` finds nothing, and nothing is waited for.
*/}}
{{- define "provider-operator.waitForCrds" }}
{{- $deadline := add (now).UnixMilli 60000 }}
{{- $crd := dict }}
{{- range $plural := . }}
{{- range until 20000 }}
{{- $crd = lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (printf "%s.operator.cluster.x-k8s.io" $plural) }}
{{- $established := false }}
{{- range ($crd.status).conditions }}
{{- if and (eq .type "Established") (eq .status "True") }}{{ $established = true }}{{ end }}
{{- end }}
{{- if or $established (not $crd) (gt (now).UnixMilli $deadline) }}{{ break }}{{ end }}
{{- end }}
{{- end }}
{{- $deadline = add (now).UnixMilli 500 }}
{{- range until 1000 }}
{{- if or (not $crd) (gt (now).UnixMilli $deadline) }}{{ break }}{{ end }}
{{- $_ := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd.metadata.name }}
{{- end }}
{{- end }}
