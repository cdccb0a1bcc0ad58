{{- range $server, $port := dict "nats" 4222 "redis" 6379 }}
{{- $values := get $.Values $server }}
{{- if not $values.urlSecret }}
{{- $component := list $ $server }}
{{- $name := printf "%s-%s" (include "cuecard.name" $) $server }}
{{- $secret := include "cuecard.secret" $ }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "cuecard.metadata" $component | nindent 2 }}
spec:
  serviceName: {{ $name }}
  replicas: 1
  selector:
    matchLabels:
      {{- include "cuecard.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "cuecard.selector" $component | nindent 8 }}
      {{- if eq $server "nats" }}
      annotations:
        checksum/config: {{ $.Files.Get "files/nats.conf" | sha256sum }}
      {{- end }}
    spec:
      {{- include "cuecard.pod" $ | nindent 6 }}
      containers:
        - name: {{ $server }}
          image: {{ quote $values.image }}
          {{- include "cuecard.restricted" $ | nindent 10 }}
          ports:
            - {name: main, containerPort: {{ $port }}}
          resources: {{ toJson $values.resources }}
          {{- if eq $server "nats" }}
          command: [nats-server, --config, /etc/cuecard/nats.conf]
          env:
            {{- include "cuecard.fromSecret" (list "SERVICE" $secret "nats-password") | nindent 12 }}
            {{- include "cuecard.fromSecret" (list "PUBLISHER" $secret "publisher-password") | nindent 12 }}
            # NATS parses a variable's value, so the inner quotes keep it a string.
            - {name: SERVICE_PASSWORD, value: '"$(SERVICE)"'}
            - {name: PUBLISHER_PASSWORD, value: '"$(PUBLISHER)"'}
          livenessProbe:
            httpGet: {path: /, port: 8222}
          readinessProbe:
            httpGet: {path: /healthz, port: 8222}
            periodSeconds: 3
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/cuecard, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
          {{- else }}
          # `always` puts each write on disk before it is acknowledged.
          command: [
            redis-server, --requirepass, $(REDISCLI_AUTH),
            --dir, /data, --appendonly, "yes", --appendfsync, always,
            --auto-aof-rewrite-min-size, 1mb
          ]
          env:
            {{- include "cuecard.fromSecret" (list "REDISCLI_AUTH" $secret "redis-password") | nindent 12 }}
          livenessProbe:
            tcpSocket: {port: main}
          readinessProbe:
            exec: {command: [sh, -c, "redis-cli ping | grep -q PONG"]}
            periodSeconds: 3
          volumeMounts:
            - {name: data, mountPath: /data}
          {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        {{- include "cuecard.claim" $values | nindent 8 }}
---
{{ include "cuecard.service" (list $ $server $port) }}
{{- if eq $server "nats" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "cuecard.metadata" $component | nindent 2 }}
data:
  {{- ($.Files.Glob "files/nats.conf").AsConfig | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
