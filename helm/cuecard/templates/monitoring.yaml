{{- $monitoring := .Values.monitoring }}
{{- $labels := merge (include "cuecard.release" . | fromYaml) $monitoring.labels }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "cuecard.name" . }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels:
      {{- include "cuecard.release" . | nindent 6 }}
    matchExpressions:
      - key: app.kubernetes.io/component
        operator: In
        values: {{ keys .Values.services | sortAlpha | toJson }}
  endpoints:
    # The operator adds a `service` label of its own, and the dashboards need ours.
    - {port: main, interval: 15s, honorLabels: true}
{{- end }}
{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "cuecard.name" . }}
  labels: {{ toJson $labels }}
spec:
  {{- .Files.Get "files/alerts.yml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboards }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "cuecard.name" . }}-dashboards
  labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}
data:
  {{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
  cuecard-{{ base $path }}: {{ $.Files.Get $path | toJson }}
  {{- end }}
{{- end }}
