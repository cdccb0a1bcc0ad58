# Build deploy/Dockerfile and push it where your nodes can pull it.
image:
  repository: cuecard
  tag: ""  # The chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

# CUECARD_* settings, in camel case; docs/settings.md explains them. null means the default.
settings:
  absenceSeconds: null
  allowedOrigins: null
  backend: null
  defaultScenario: null
  endpointingScale: null
  drafts: null
  drainSeconds: 120
  embeddingModel: null
  faceModel: null
  failover: null
  historyTokens: null
  language: null
  llmModel: null
  llmSlots: null
  llmTemperature: null
  logFormat: null
  logLevel: null
  maxSessions: null
  moderationUrl: null
  openaiUrl: null
  promptTokens: null
  realtimeModel: null
  realtimeSpeechModel: null
  realtimeVoice: null
  reasoningModel: null
  reasoningUrl: null
  replyTokens: null
  requestsPerSecond: null
  retentionDays: null
  robot: null
  sessionsPerToken: null
  sttModel: null
  sttUrl: null
  threads: 2  # A pod sees all of its node's cores, so match this to the CPU requests.
  timeZone: null
  ttsModel: null
  ttsUrl: null
  ttsVoice: null
  visitIdleSeconds: null

# Scenarios by name, and `agent`: each is a file's text, as from `--set-file scenarios.quiz=quiz.yaml`,
# or just `instructions` and a `greeting`. Edits restart nothing.
scenarios: {}

# What docs/tools.md puts in the tools file, and a Secret with the variables that it names.
tools: {}
toolsSecret: ""
# Secrets whose `key` is for the openai backend, and for the other servers that `settings` names.
openaiSecret: ""
sttSecret: ""
ttsSecret: ""
reasoningSecret: ""
moderationSecret: ""
# A Secret whose `key` is the URL that gets each distress alert.
alertWebhookSecret: ""

# Empty, the chart generates a Secret and keeps it across upgrades. Your own needs the keys token,
# llm-api-key, nats-password, publisher-password and redis-password, with URL-safe passwords.
existingSecret: ""
# A Secret whose ca.crt signs your own NATS and Redis.
caSecret: ""

services:
  web: &service
    replicas: 2
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {memory: 1Gi}
    autoscaling: {enabled: false, maxReplicas: 6, cpuPercent: 60}
    nodeSelector: {}
    tolerations: []
  prompt:
    <<: *service
    resources:
      requests: {cpu: 250m, memory: 256Mi}
      limits: {memory: 1536Mi}  # Enough for the multilingual embedding model.
  tools: *service
  avatar: *service
  audio:
    <<: *service
    resources:
      requests: {cpu: "1", memory: 512Mi}
      limits: {memory: 2Gi}
  gateway:
    <<: *service
    resources:
      requests: {cpu: 500m, memory: 384Mi}
      limits: {memory: 2Gi}
  vision:
    <<: *service
    resources:
      requests: {cpu: 250m, memory: 384Mi}
      limits: {memory: 2Gi}
  robot:  # One replica drives each robot, and the others stand by.
    <<: *service
    resources:
      requests: {cpu: 250m, memory: 256Mi}
      limits: {memory: 1Gi}

# Your own character: a GLB or VRM file on a volume that every web pod can mount.
avatar:
  claim: ""
  file: avatar.glb

# Your own robots: a volume that every robot pod can mount, with NAME.world.yaml files, their maps
# and their skills' modules. Empty, there is the simulated `home`.
worlds:
  claim: ""

# Gives vision the image that is tagged <tag>-yolo: build it with `--build-arg EXTRA=yolo`.
yolo:
  enabled: false
  objectModel: Ultralytics/YOLO11/yolo11n.pt

# One language model server for all gateways. The openai backend has it only with failover.
llm:
  # Your own OpenAI-compatible server, in place of ours, and a Secret with its `key`.
  url: ""
  keySecret: ""
  resources:
    requests: {cpu: "2", memory: 2560Mi}
    limits: {memory: 4Gi}
  gpu:
    enabled: false
    image: ""  # A llama.cpp server image for your GPU, such as its server-cuda build.
    resource: nvidia.com/gpu
  nodeSelector: {}
  tolerations: []

# Models are fetched and converted once, into this volume. With ReadWriteOnce, the pods that use it
# keep to one node; ReadWriteMany lets them spread.
models:
  existingClaim: ""
  accessMode: ReadWriteOnce
  size: 10Gi
  storageClass: ""

# For a server of your own, name a Secret whose `url` holds its address and credentials.
nats:
  urlSecret: ""
  image: nats:2.14.5-alpine
  size: 1Gi
  storageClass: ""
  resources: &server-resources
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 512Mi}
redis:
  urlSecret: ""
  image: redis:8.10.1-alpine
  size: 2Gi
  storageClass: ""
  resources: *server-resources

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""  # <release>-tls. Browsers give no microphone without HTTPS.
  annotations:
    # A conversation is one long WebSocket.
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"

networkPolicy:
  enabled: true
  # Peers that may reach web; empty means any.
  webFrom: []
  # Peers that may scrape the other services.
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Peers that may reach the bundled NATS to publish scenario changes and stop robots.
  publishersFrom: []

# The first two need the Prometheus Operator; the third, Grafana's dashboard sidecar.
monitoring:
  serviceMonitor: false
  alerts: false
  dashboards: false
  labels: {}
