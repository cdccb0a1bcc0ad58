{{- range $service, $values := .Values.services }}
{{- $component := list $ $service }}
{{- /* Pods tied to one node must all leave it before any can start elsewhere. */}}
{{- $tied := and (has $service (list "audio" "gateway" "prompt" "vision")) (eq $.Values.models.accessMode "ReadWriteOnce") }}
{{- if not $tied }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "cuecard.metadata" $component | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "cuecard.selector" $component | nindent 6 }}
{{- end }}
{{- if $values.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "cuecard.metadata" $component | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "cuecard.name" $ }}-{{ $service }}
  minReplicas: {{ $values.replicas }}
  maxReplicas: {{ $values.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $values.autoscaling.cpuPercent }}}
{{- end }}
{{- end }}
