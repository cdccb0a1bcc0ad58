{{- if not .Values.existingSecret }}
{{- $name := include "cuecard.name" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels:
    {{- include "cuecard.release" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
data:
  {{- range list "token" "llm-api-key" "nats-password" "publisher-password" "redis-password" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
