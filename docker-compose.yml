# `docker compose up` needs no editing; docs/deployment.md has the rest.
name: cuecard

x-server: &server
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: {driver: json-file, options: {max-size: 10m, max-file: "3"}}
  depends_on:
    secrets: {condition: service_completed_successfully}

x-image: &image
  image: cuecard:0.1.0
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

# A setting with no value here is passed on from your shell or `.env`.
x-settings: &settings
  CUECARD_SECRETS_DIR: /secrets/services
  CUECARD_SCENARIOS_DIR: /scenarios
  CUECARD_TOOLS_FILE: /tools/tools.yaml
  CUECARD_ABSENCE_SECONDS:
  CUECARD_ALERT_WEBHOOK_URL:
  CUECARD_ALLOWED_ORIGINS:
  CUECARD_AVATAR:
  CUECARD_BACKEND:
  CUECARD_DEFAULT_SCENARIO:
  CUECARD_ENDPOINTING_SCALE:
  CUECARD_DRAFTS:
  CUECARD_DRAIN_SECONDS:
  CUECARD_EMBEDDING_MODEL:
  CUECARD_FACE_MODEL:
  CUECARD_FAILOVER:
  CUECARD_HISTORY_TOKENS:
  CUECARD_LANGUAGE:
  CUECARD_LLM_API_KEY:
  CUECARD_LLM_MODEL:
  CUECARD_LLM_SLOTS:
  CUECARD_LLM_TEMPERATURE:
  CUECARD_LLM_URL:
  CUECARD_LOG_FORMAT: ${CUECARD_LOG_FORMAT:-json}
  CUECARD_LOG_LEVEL:
  CUECARD_MAX_SESSIONS:
  CUECARD_MODERATION_API_KEY:
  CUECARD_MODERATION_URL:
  CUECARD_OBJECT_MODEL:
  CUECARD_OPENAI_API_KEY:
  CUECARD_OPENAI_URL:
  CUECARD_PROMPT_TOKENS:
  CUECARD_REALTIME_MODEL:
  CUECARD_REALTIME_SPEECH_MODEL:
  CUECARD_REALTIME_VOICE:
  CUECARD_REASONING_API_KEY:
  CUECARD_REASONING_MODEL:
  CUECARD_REASONING_URL:
  CUECARD_REPLY_TOKENS:
  CUECARD_REQUESTS_PER_SECOND:
  CUECARD_RETENTION_DAYS:
  CUECARD_ROBOT:
  CUECARD_SESSIONS_PER_TOKEN:
  CUECARD_STT_API_KEY:
  CUECARD_STT_MODEL:
  CUECARD_STT_URL:
  CUECARD_THREADS:
  CUECARD_TIME_ZONE:
  CUECARD_TTS_API_KEY:
  CUECARD_TTS_MODEL:
  CUECARD_TTS_URL:
  CUECARD_TTS_VOICE:
  CUECARD_VISIT_IDLE_SECONDS:
  CUECARD_WORLDS_DIR:

x-service: &service
  <<: [*server, *image]
  environment: *settings
  stop_grace_period: 2m
  healthcheck:
    test: [CMD, python, -S, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
    interval: 10s
    timeout: 5s
    start_period: 5m
  depends_on: &servers
    nats: {condition: service_healthy}
    redis: {condition: service_healthy}

x-service-with-models: &service-with-models
  <<: *service
  volumes: ["secrets-services:/secrets/services:ro", "models:/models"]
  depends_on:
    <<: *servers
    models: {condition: service_completed_successfully}

services:
  secrets:
    <<: *image
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [python, /opt/cuecard/make_secrets.py, /secrets]
    network_mode: none
    volumes:
      - secrets-web:/secrets/web
      - secrets-services:/secrets/services
      - secrets-nats:/secrets/nats
      - secrets-redis:/secrets/redis
      - secrets-grafana:/secrets/grafana

  models:
    <<: *image
    command: [cuecard, models, pull]
    environment:
      <<: *settings
      CUECARD_SECRETS_DIR: ""
    volumes: ["models:/models"]
    depends_on:
      secrets: {condition: service_completed_successfully}

  web:
    <<: *service
    command: [cuecard, serve, web, --port, "8000"]
    environment:
      <<: *settings
      CUECARD_SECRETS_DIR: /secrets/web
    ports: ["127.0.0.1:${WEB_PORT:-8000}:8000"]
    volumes: ["secrets-web:/secrets/web:ro", "./deploy/avatars:/avatars:ro"]

  audio:
    <<: *service-with-models
    command: [cuecard, serve, audio, --port, "8000"]

  prompt:
    <<: *service-with-models
    command: [cuecard, serve, prompt, --port, "8000"]
    volumes:
      - secrets-services:/secrets/services:ro
      - models:/models
      - {type: bind, source: "${CUECARD_SCENARIOS_DIR:-./deploy/scenarios}", target: /scenarios, read_only: true}

  gateway:
    <<: *service-with-models
    command: [cuecard, serve, gateway, --port, "8000"]

  tools:
    <<: *service
    command: [cuecard, serve, tools, --port, "8000"]
    env_file: [{path: tools.env, required: false}]
    volumes:
      - secrets-services:/secrets/services:ro
      - ./deploy/tools:/tools:ro

  vision:
    <<: *service-with-models
    command: [cuecard, serve, vision, --port, "8000"]

  avatar:
    <<: *service
    command: [cuecard, serve, avatar, --port, "8000"]
    volumes: ["secrets-services:/secrets/services:ro"]

  robot:
    <<: *service
    command: [cuecard, serve, robot, --port, "8000"]
    environment:
      <<: *settings
      PYTHONPATH: /worlds  # For the modules that skills are bound to.
    volumes: ["secrets-services:/secrets/services:ro", "./deploy/worlds:/worlds:ro"]

  nats:
    <<: *server
    image: nats:2.14.5-alpine
    command: [sh, -c, ". /secrets/nats/env && exec nats-server --config /etc/cuecard/nats.conf"]
    ports: ["127.0.0.1:${NATS_PORT:-4222}:4222"]
    volumes:
      - ./deploy/nats:/etc/cuecard:ro
      - secrets-nats:/secrets/nats:ro
      - nats:/data
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 3s
      start_period: 30s

  redis:
    <<: *server
    image: redis:8.10.1-alpine
    # `always` puts each write on disk before it is acknowledged; a rewrite drops deleted history.
    command: >-
      redis-server /secrets/redis/redis.conf --dir /data
      --appendonly yes --appendfsync always --auto-aof-rewrite-min-size 1mb
    volumes:
      - secrets-redis:/secrets/redis:ro
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /secrets/redis/password) redis-cli ping | grep -q PONG"]
      interval: 3s
      start_period: 30s

  prometheus:
    <<: *server
    image: prom/prometheus:v3.13.2
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s

  grafana:
    <<: *server
    image: grafana/grafana:13.2.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana/password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/latency.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - secrets-grafana:/secrets/grafana:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 1m

  https:
    <<: *server
    profiles: [https]
    image: caddy:2.10.2-alpine
    command: [caddy, run, --config, /etc/caddy/Caddyfile]
    environment:
      HTTPS_DOMAIN: ${HTTPS_DOMAIN:-localhost}
      HTTPS_CERTIFICATE: ${HTTPS_CERTIFICATE:-internal}
      XDG_DATA_HOME: /data
    # The one port that other machines can reach.
    ports: ["${HTTPS_PORT:-443}:443"]
    volumes:
      - ./deploy/caddy:/etc/caddy:ro
      - caddy:/data
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:2020"]
      interval: 10s

volumes:
  models:
  nats:
  redis:
  prometheus:
  grafana:
  caddy:
  secrets-web:
  secrets-services:
  secrets-nats:
  secrets-redis:
  secrets-grafana:
