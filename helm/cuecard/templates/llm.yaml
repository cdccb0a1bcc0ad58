{{- if include "cuecard.runsLlm" . }}
{{- $component := list . "llm" }}
{{- $llm := .Values.llm }}
{{- $secret := include "cuecard.secret" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "cuecard.metadata" $component | nindent 2 }}
spec:
  # A second replica would not have a conversation's prompt in its cache.
  replicas: 1
  {{- if $llm.gpu.enabled }}
  strategy:
    # The new pod may need the old one's GPU.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  {{- end }}
  selector:
    matchLabels:
      {{- include "cuecard.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "cuecard.selector" $component | nindent 8 }}
        cuecard/models: "true"
    spec:
      {{- include "cuecard.pod" . | nindent 6 }}
      {{- include "cuecard.besideModels" $component | nindent 6 }}
      nodeSelector: {{ toJson $llm.nodeSelector }}
      tolerations: {{ toJson $llm.tolerations }}
      initContainers:
        - name: models
          {{- include "cuecard.image" . | nindent 10 }}
          {{- include "cuecard.restricted" . | nindent 10 }}
          command: [cuecard, models, pull, --link-llm, /tmp/model.gguf]
          env:
            {{- include "cuecard.settings" . | trim | nindent 12 }}
          resources: {{ toJson $llm.resources }}
          volumeMounts: &mounts
            - {name: tmp, mountPath: /tmp}
            - {name: models, mountPath: /models}
      containers:
        - name: llm
          {{- include "cuecard.restricted" . | nindent 10 }}
          {{- if $llm.gpu.enabled }}
          {{- $settings := .Values.settings }}
          {{- $slots := $settings.llmSlots | default 8 | int }}
          {{- $slot := add ($settings.promptTokens | default 2048) ($settings.replyTokens | default 120) 64 }}
          image: {{ quote $llm.gpu.image }}
          args: [
            --model, /tmp/model.gguf, --host, 0.0.0.0, --port, "8080", --n-gpu-layers, "999",
            --parallel, "{{ $slots }}", --ctx-size, "{{ mul $slots $slot }}",
            --cache-reuse, "16", --cache-ram, "512", --no-slots
          ]
          env:
            {{- include "cuecard.fromSecret" (list "LLAMA_API_KEY" $secret "llm-api-key") | nindent 12 }}
          resources: {{ merge (dict "limits" (dict $llm.gpu.resource 1)) $llm.resources | toJson }}
          {{- else }}
          {{- include "cuecard.image" . | nindent 10 }}
          command: [cuecard, models, serve, --port, "8080"]
          env:
            {{- include "cuecard.settings" . | trim | nindent 12 }}
            {{- include "cuecard.fromSecret" (list "CUECARD_LLM_API_KEY" $secret "llm-api-key") | nindent 12 }}
          resources: {{ toJson $llm.resources }}
          {{- end }}
          ports:
            - {name: main, containerPort: 8080}
          startupProbe:
            httpGet: &health {path: /health, port: main}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe: {httpGet: *health, timeoutSeconds: 5}
          readinessProbe: {httpGet: *health, timeoutSeconds: 5}
          lifecycle:
            # Long enough to finish the replies under way.
            preStop:
              exec: {command: [sleep, "15"]}
          volumeMounts: *mounts
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- include "cuecard.modelsVolume" . | nindent 8 }}
---
{{ include "cuecard.service" (list . "llm" 8080) }}
{{- end }}
