apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "cuecard.metadata" (list . "scenarios") | nindent 2 }}
data:
  {{- range $name, $scenario := .Values.scenarios }}
  {{- if not (kindIs "string" $scenario) }}
  {{- $scenario = merge (dict "name" $name) $scenario | toYaml | printf "%s\n" }}
  {{- end }}
  {{ printf "%s.yaml" $name | quote }}: {{ toJson $scenario }}
  {{- else }} {}
  {{- end }}
