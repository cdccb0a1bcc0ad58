{{/* Helpers that take a list take the root context, then a component's name. */}}

{{- define "cuecard.name" -}}
{{- $name := contains "cuecard" .Release.Name | ternary .Release.Name (printf "%s-cuecard" .Release.Name) }}
{{- $name | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "cuecard.secret" -}}
{{ .Values.existingSecret | default (include "cuecard.name" .) }}
{{- end }}

{{- define "cuecard.release" -}}
app.kubernetes.io/name: cuecard
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "cuecard.selector" -}}
{{ include "cuecard.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "cuecard.metadata" -}}
name: {{ include "cuecard.name" (first .) }}-{{ last . }}
labels:
  {{- include "cuecard.selector" . | nindent 2 }}
{{- end }}

{{- define "cuecard.image" -}}
image: {{ printf "%s:%s%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) (.tagSuffix | default "") | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "cuecard.pod" -}}
automountServiceAccountToken: false
{{- /* The links would be variables such as CUECARD_WEB_PORT, among our own settings. */}}
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "cuecard.restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes a variable's name, a Secret's name and a key. */}}
{{- define "cuecard.fromSecret" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 }}}
{{- end }}

{{- define "cuecard.settings" -}}
{{- range $name, $value := .Values.settings }}
{{- if not (kindIs "invalid" $value) }}
- name: CUECARD_{{ snakecase $name | upper }}
  value: {{ kindIs "string" $value | ternary (toString $value) (toJson $value) | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- define "cuecard.modelsVolume" -}}
- name: models
  persistentVolumeClaim:
    claimName: {{ .Values.models.existingClaim | default (printf "%s-models" (include "cuecard.name" .)) }}
{{- end }}

{{/* Empty if the chart needs no language model server of its own. */}}
{{- define "cuecard.runsLlm" -}}
{{- $cascade := or (ne (toString .Values.settings.backend) "openai") .Values.settings.failover }}
{{- if and $cascade (not .Values.llm.url) }}yes{{ end }}
{{- end }}

{{/* The model server goes first, since it may need a GPU; the others follow it. */}}
{{- define "cuecard.besideModels" -}}
{{- $root := first . }}
{{- if eq $root.Values.models.accessMode "ReadWriteOnce" }}
affinity:
  podAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels:
            {{- include "cuecard.release" $root | nindent 12 }}
            {{- if or (not (include "cuecard.runsLlm" $root)) (eq (last .) "llm") }}
            cuecard/models: "true"
            {{- else }}
            app.kubernetes.io/component: llm
            {{- end }}
{{- end }}
{{- end }}

{{/* Takes the root context, a component's name and its port. */}}
{{- define "cuecard.service" -}}
{{- $component := slice . 0 2 }}
apiVersion: v1
kind: Service
metadata:
  {{- include "cuecard.metadata" $component | nindent 2 }}
spec:
  selector:
    {{- include "cuecard.selector" $component | nindent 4 }}
  ports:
    - {name: main, port: {{ last . }}, targetPort: main}
{{- end }}

{{- define "cuecard.claim" -}}
resources:
  requests: {storage: {{ .size | quote }}}
accessModes: [{{ .accessMode | default "ReadWriteOnce" }}]
{{- with .storageClass }}
storageClassName: {{ quote . }}
{{- end }}
{{- end }}
