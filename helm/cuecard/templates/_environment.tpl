{{/* A service's variables. Each gets only the secrets that it uses. */}}
{{- define "cuecard.environment" -}}
{{- $root := first . }}
{{- $service := last . }}
{{- $name := include "cuecard.name" $root }}
{{- $secret := include "cuecard.secret" $root }}
{{- include "cuecard.settings" $root }}

{{- with $root.Values.nats.urlSecret }}
{{ include "cuecard.fromSecret" (list "CUECARD_NATS_URL" . "url") }}
{{- else }}
{{ include "cuecard.fromSecret" (list "NATS_PASSWORD" $secret "nats-password") }}
- {name: CUECARD_NATS_URL, value: "nats://cuecard:$(NATS_PASSWORD)@{{ $name }}-nats:4222"}
{{- end }}

{{- with $root.Values.redis.urlSecret }}
{{ include "cuecard.fromSecret" (list "CUECARD_REDIS_URL" . "url") }}
{{- else }}
{{ include "cuecard.fromSecret" (list "REDIS_PASSWORD" $secret "redis-password") }}
- {name: CUECARD_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@{{ $name }}-redis:6379"}
{{- end }}

{{- if $root.Values.caSecret }}
- {name: CUECARD_CA_FILE, value: /ca/ca.crt}
{{- end }}

{{- $keys := dict
  "audio" (dict "CUECARD_STT_API_KEY" $root.Values.sttSecret)
  "prompt" (dict "CUECARD_ALERT_WEBHOOK_URL" $root.Values.alertWebhookSecret)
  "gateway" (dict
    "CUECARD_OPENAI_API_KEY" $root.Values.openaiSecret
    "CUECARD_TTS_API_KEY" $root.Values.ttsSecret
    "CUECARD_REASONING_API_KEY" $root.Values.reasoningSecret
    "CUECARD_MODERATION_API_KEY" $root.Values.moderationSecret) }}
{{- range $variable, $holder := get $keys $service | default dict }}
{{- if $holder }}
{{ include "cuecard.fromSecret" (list $variable $holder "key") }}
{{- end }}
{{- end }}

{{- if eq $service "web" }}
{{ include "cuecard.fromSecret" (list "CUECARD_TOKEN" $secret "token") }}
{{- if $root.Values.avatar.claim }}
- {name: CUECARD_AVATAR, value: {{ printf "/avatars/%s" $root.Values.avatar.file | quote }}}
{{- end }}
{{- else if eq $service "prompt" }}
- {name: CUECARD_SCENARIOS_DIR, value: /scenarios}
{{- else if and (eq $service "vision") $root.Values.yolo.enabled }}
- {name: CUECARD_OBJECT_MODEL, value: {{ quote $root.Values.yolo.objectModel }}}
{{- else if and (eq $service "robot") $root.Values.worlds.claim }}
- {name: CUECARD_WORLDS_DIR, value: /worlds}
- {name: PYTHONPATH, value: /worlds}
{{- else if eq $service "tools" }}
- {name: CUECARD_TOOLS_FILE, value: /tools/tools.yaml}
{{- else if and (eq $service "gateway") $root.Values.llm.url }}
- {name: CUECARD_LLM_URL, value: {{ quote $root.Values.llm.url }}}
{{- with $root.Values.llm.keySecret }}
{{ include "cuecard.fromSecret" (list "CUECARD_LLM_API_KEY" . "key") }}
{{- end }}
{{- else if and (eq $service "gateway") (include "cuecard.runsLlm" $root) }}
- {name: CUECARD_LLM_URL, value: "http://{{ $name }}-llm:8080/v1"}
{{ include "cuecard.fromSecret" (list "CUECARD_LLM_API_KEY" $secret "llm-api-key") }}
{{- end }}
{{- end }}
