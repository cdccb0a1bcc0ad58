groups:
  - name: cuecard
    rules:
      - alert: CuecardSlowTurns
        expr: >-
          histogram_quantile(0.95,
            sum by (le, backend) (rate(cuecard_voice_to_voice_seconds_bucket[5m]))) > 2
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: One turn in twenty waits more than 2 s for its answer.
          description: The latency dashboard shows which stage has grown.

      - alert: CuecardErrors
        expr: sum by (kind) (increase(cuecard_errors_total[5m])) > 3
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Cuecard keeps meeting {{ $labels.kind }} errors.
          description: The services' logs give the cause.

      - alert: CuecardServiceMissing
        expr: >-
          absent(cuecard_ready{service="web"})
          or absent(cuecard_ready{service="audio"})
          or absent(cuecard_ready{service="prompt"})
          or absent(cuecard_ready{service="gateway"})
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: No replica of {{ $labels.service }} is running, so nobody can hold a conversation.

      - alert: CuecardToolsMissing
        expr: absent(cuecard_ready{service="tools"})
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: No replica of tools is running, so every tool call fails.

      - alert: CuecardVisionMissing
        expr: absent(cuecard_ready{service="vision"})
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: No replica of vision is running, so nobody is recognised and erasures wait.

      - alert: CuecardAvatarMissing
        expr: absent(cuecard_ready{service="avatar"})
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: No replica of avatar is running, so the character speaks without moving its lips.

      - alert: CuecardRobotMissing
        expr: absent(cuecard_ready{service="robot"})
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: No replica of robot is running, so no robot takes a task or hears a stop.

      - alert: CuecardUnhealthy
        expr: max by (check) (cuecard_unhealthy{required="true"}) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The {{ $labels.check }} check fails, so a service cannot do its job.
          description: GET /v1/health gives the cause.

      - alert: CuecardDistress
        expr: sum(increase(cuecard_distress_alerts_total[5m])) > 0
        labels:
          severity: critical
        annotations:
          summary: Someone has told the agent that they are in distress.
          description: GET /v1/alerts says who and where.
