{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $release := include "cuecard.release" $ | fromYaml }}
{{- $pods := dict }}
{{- range $group, $components := dict "services" (keys $.Values.services | sortAlpha) "gateways" (list "gateway") }}
{{- $among := dict "key" "app.kubernetes.io/component" "operator" "In" "values" $components }}
{{- $_ := set $pods $group (list (dict "podSelector" (dict "matchLabels" $release "matchExpressions" (list $among)))) }}
{{- end }}

{{- $peers := dict "llm" $pods.gateways "redis" $pods.services "nats" (concat $pods.services .publishersFrom) }}
{{- range keys $.Values.services }}
{{- $_ := set $peers . $.Values.networkPolicy.metricsFrom }}
{{- end }}
{{- $_ := set $peers "web" (concat .webFrom .metricsFrom) }}
{{- $webIsOpen := empty .webFrom }}

{{- range $component, $from := $peers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "cuecard.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "cuecard.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  {{- if and (eq $component "web") $webIsOpen }}
  ingress:
    - ports: [{port: main}]
  {{- else if $from }}
  ingress:
    - ports: [{port: main}]
      from: {{ toJson $from }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
