{{- range $service, $values := .Values.services }}
{{- $component := list $ $service }}
{{- $usesModels := has $service (list "audio" "gateway" "prompt" "vision") }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "cuecard.metadata" $component | nindent 2 }}
spec:
  {{- if not $values.autoscaling.enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  strategy:
    # A session needs a ready replica to move to.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "cuecard.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "cuecard.selector" $component | nindent 8 }}
        cuecard/models: {{ quote $usesModels }}
      {{- if eq $service "tools" }}
      annotations:
        # The file is read once, so a change must replace the pods.
        cuecard/tools: {{ toJson $.Values.tools | sha256sum | quote }}
      {{- end }}
    spec:
      {{- include "cuecard.pod" $ | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $.Values.settings.drainSeconds 15 }}
      nodeSelector: {{ toJson $values.nodeSelector }}
      tolerations: {{ concat $values.tolerations ($usesModels | ternary $.Values.llm.tolerations list) | default list | toJson }}
      {{- if $usesModels }}
      {{- include "cuecard.besideModels" $component | nindent 6 }}
      {{- end }}
      {{- if and (eq $service "gateway") (include "cuecard.runsLlm" $) }}
      initContainers:
        # The first start takes minutes, and restarts would back off for longer still.
        - name: wait-for-llm
          {{- include "cuecard.image" $ | nindent 10 }}
          {{- include "cuecard.restricted" $ | nindent 10 }}
          resources: {{ toJson $values.resources }}
          command:
            - sh
            - -c
            - >-
              until python -S -c "import urllib.request as r;
              r.urlopen('http://{{ include "cuecard.name" $ }}-llm:8080/health', timeout=5)"
              2>/dev/null; do sleep 2; done
      {{- end }}
      containers:
        - name: {{ $service }}
          {{- $suffix := and (eq $service "vision") $.Values.yolo.enabled | ternary "-yolo" "" }}
          {{- include "cuecard.image" (dict "Values" $.Values "Chart" $.Chart "tagSuffix" $suffix) | nindent 10 }}
          {{- include "cuecard.restricted" $ | nindent 10 }}
          command: [cuecard, serve, {{ $service }}, --port, "8000"]
          env:
            {{- include "cuecard.environment" $component | trim | nindent 12 }}
          {{- if and (eq $service "tools") $.Values.toolsSecret }}
          envFrom: [{secretRef: {name: {{ quote $.Values.toolsSecret }}}}]
          {{- end }}
          ports:
            - {name: main, containerPort: 8000}
          resources: {{ toJson $values.resources }}
          startupProbe:
            httpGet: {path: /healthz, port: main}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: main}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: main}
            periodSeconds: 3
            timeoutSeconds: 3
          {{- if eq $service "web" }}
          lifecycle:
            # Keep taking sessions until the Service has stopped sending them.
            preStop:
              exec: {command: [sleep, "5"]}
          {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $usesModels }}
            - {name: models, mountPath: /models}
            {{- end }}
            {{- if eq $service "prompt" }}
            - {name: scenarios, mountPath: /scenarios, readOnly: true}
            {{- end }}
            {{- if eq $service "tools" }}
            - {name: tools, mountPath: /tools, readOnly: true}
            {{- end }}
            {{- if and (eq $service "web") $.Values.avatar.claim }}
            - {name: avatars, mountPath: /avatars, readOnly: true}
            {{- end }}
            {{- if and (eq $service "robot") $.Values.worlds.claim }}
            - {name: worlds, mountPath: /worlds, readOnly: true}
            {{- end }}
            {{- if $.Values.caSecret }}
            - {name: ca, mountPath: /ca, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $usesModels }}
        {{- include "cuecard.modelsVolume" $ | nindent 8 }}
        {{- end }}
        {{- if eq $service "prompt" }}
        - name: scenarios
          configMap: {name: {{ include "cuecard.name" $ }}-scenarios}
        {{- end }}
        {{- if eq $service "tools" }}
        - name: tools
          configMap: {name: {{ include "cuecard.name" $ }}-tools}
        {{- end }}
        {{- if and (eq $service "web") $.Values.avatar.claim }}
        - name: avatars
          persistentVolumeClaim: {claimName: {{ quote $.Values.avatar.claim }}, readOnly: true}
        {{- end }}
        {{- if and (eq $service "robot") $.Values.worlds.claim }}
        - name: worlds
          persistentVolumeClaim: {claimName: {{ quote $.Values.worlds.claim }}, readOnly: true}
        {{- end }}
        {{- with $.Values.caSecret }}
        - name: ca
          secret:
            secretName: {{ quote . }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
---
{{ include "cuecard.service" (list $ $service 8000) }}
{{- end }}
