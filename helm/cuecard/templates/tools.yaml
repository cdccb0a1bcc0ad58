apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "cuecard.metadata" (list . "tools") | nindent 2 }}
data:
  tools.yaml: {{ merge (dict "mcp" dict) .Values.tools | toYaml | toJson }}
