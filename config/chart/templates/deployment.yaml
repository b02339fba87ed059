{{- $name := include "provider-operator.fullname" . }}
{{- $selector := dict "app.kubernetes.io/name" $name }}
{{- $hasWebhook := and .Values.webhook.enabled (not (include "provider-operator.isOff" .Values.webhook.enabled)) }}
{{- $certificates := "/tmp/k8s-webhook-server/serving-certs" }}

{{- /* Values written for upstream's chart repeat its certificate's volume, whose Secret nothing creates here. */}}
{{- $volumes := list }}
{{- $isKept := dict }}
{{- range .Values.volumes }}
{{- $_ := set $isKept .name (ne (toString (.secret).secretName) "capi-operator-webhook-service-cert") }}
{{- if get $isKept .name }}{{ $volumes = append $volumes . }}{{ end }}
{{- end }}
{{- $mounts := list }}
{{- range (.Values.volumeMounts).manager }}
{{- $isCertificate := eq (clean .mountPath) $certificates }}
{{- if and (dig .name (not $isCertificate) $isKept) (not (and $isCertificate $hasWebhook)) }}
{{- $mounts = append $mounts . }}
{{- end }}
{{- end }}
{{- if $hasWebhook }}
{{- $volumes = append $volumes (dict "name" "webhook-cert" "secret" (dict "secretName" (printf "%s-webhook" $name))) }}
{{- $mounts = append $mounts (dict "name" "webhook-cert" "mountPath" $certificates "readOnly" true) }}
{{- end }}

{{- /* An empty address is the default one, and "0" turns the server off. */}}
{{- $health := default ":9440" .Values.healthAddr | toString }}
{{- $diagnostics := default ":8443" .Values.diagnosticsAddress | toString }}
{{- with .Values }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- include "provider-operator.given" (dict "labels" (merge dict $selector (default dict .deploymentLabels)) "annotations" .deploymentAnnotations) | indent 2 }}
spec:
  replicas: {{ .replicaCount }}
  selector:
    matchLabels: {{ toJson $selector }}
  {{- include "provider-operator.given" (dict "strategy" .strategy) | indent 2 }}
  template:
    metadata:
      {{- include "provider-operator.given" (dict "labels" (merge dict $selector (default dict .podLabels)) "annotations" .podAnnotations) | indent 6 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- $pod := pick . "securityContext" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" "imagePullSecrets" "priorityClassName" }}
      {{- include "provider-operator.given" (merge $pod (dict "volumes" $volumes "dnsPolicy" .podDnsPolicy "dnsConfig" .podDnsConfig)) | indent 6 }}
      containers:
        - name: manager
          image: {{ include "provider-operator.image" $ | quote }}
          imagePullPolicy: {{ .image.manager.pullPolicy }}
          args:
            - run
            {{- if and (.leaderElection).enabled (not (include "provider-operator.isOff" (.leaderElection).enabled)) }}
            - --leader-elect
            {{- end }}
            {{- $flags := dict "v" .logLevel "insecure-diagnostics" .insecureDiagnostics }}
            {{- $flags = set $flags "health-addr" (ternary "" $health (eq $health ":9440")) }}
            {{- $flags = set $flags "diagnostics-address" (ternary "" $diagnostics (eq $diagnostics ":8443")) }}
            {{- range $key, $value := omit (default dict .leaderElection) "enabled" }}
            {{- $flags = set $flags (printf "leader-elect-%s" (kebabcase $key)) $value }}
            {{- end }}
            {{- range $flag, $value := $flags }}
            {{- if $value }}
            - {{ printf "--%s=%v" $flag $value | quote }}
            {{- end }}
            {{- end }}
            {{- range .extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            {{- if contains ":" $health }}
            - name: healthz
              containerPort: {{ splitList ":" $health | last }}
            {{- end }}
            {{- if contains ":" $diagnostics }}
            - name: metrics
              containerPort: {{ splitList ":" $diagnostics | last }}
            {{- end }}
          {{- if contains ":" $health }}
          livenessProbe:
            httpGet:
              path: /healthz
              port: healthz
            initialDelaySeconds: 15
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: healthz
            timeoutSeconds: 5
          {{- end }}
          {{- include "provider-operator.given" (dict "env" (.env).manager "resources" (.resources).manager "securityContext" (.containerSecurityContext).manager "volumeMounts" $mounts) | indent 10 }}
{{- end }}
