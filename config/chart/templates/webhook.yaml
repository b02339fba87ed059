{{- if and .Values.webhook.enabled (not (include "provider-operator.isOff" .Values.webhook.enabled)) }}
{{- $name := include "provider-operator.fullname" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-webhook
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    app.kubernetes.io/name: {{ $name }}
  ports:
    - port: 443
      targetPort: 9443
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
{{- if not .Values.webhook.caBundle }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}-webhook
{{- end }}
webhooks:
  - name: providers.operator.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    # A Provider is never blocked while the operator is down. Its status reports the same errors later.
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      {{- with .Values.webhook.caBundle }}
      caBundle: {{ b64enc . }}
      {{- end }}
      service:
        name: {{ $name }}-webhook
        namespace: {{ .Release.Namespace | quote }}
        path: /validate
    rules:
      - apiGroups: [operator.cluster.x-k8s.io]
        apiVersions: [v1alpha2]
        operations: [CREATE, UPDATE]
        resources: ["*"]
{{- if not .Values.webhook.caBundle }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-webhook
  namespace: {{ .Release.Namespace | quote }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-webhook
  namespace: {{ .Release.Namespace | quote }}
spec:
  secretName: {{ $name }}-webhook
  dnsNames:
    - {{ $name }}-webhook.{{ .Release.Namespace }}.svc
  issuerRef:
    name: {{ $name }}-webhook
{{- end }}
{{- end }}
