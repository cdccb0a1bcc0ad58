global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: cuecard
    # Compose gives a service's name one address for each replica.
    dns_sd_configs:
      - names: [web, audio, prompt, gateway, tools, vision, avatar, robot]
        type: A
        port: 8000
        refresh_interval: 5s
