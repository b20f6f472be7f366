# The proxy with Redis, Prometheus and Grafana. docs/deploy.md is the manual.
#
#   go run ./cmd/proxy init     writes toolgate.yaml, and .env with fresh secrets
#   docker compose up -d
#
# With `init --open-webui`, Open WebUI starts too: see docs/open-webui.md.
#
# WARNING: the proxy is given Docker's socket, to start sandboxes with. Whoever
# can use that socket is root on this machine, so a break-in to the proxy is a
# break-in to the host. Use a machine that does nothing else, or a rootless
# engine. Sandboxes never get the socket.

name: toolgate

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  toolgate:
    <<: *service
    image: toolgate:local
    build:
      context: .
      target: proxy
      args: &bases
        GO_IMAGE: ${GO_IMAGE:-golang:1.26}
        SANDBOX_BASE: ${SANDBOX_BASE:-debian:trixie-slim}
    depends_on:
      redis: {condition: service_healthy}
      sandbox-image: {condition: service_completed_successfully}
    env_file: .env # for each ${NAME} in toolgate.yaml
    environment:
      TOOLGATE_CONFIG: /etc/toolgate/toolgate.yaml
      TOOLGATE_ADMIN__TOKEN: ${ADMIN_TOKEN:?run toolgate init first}
      TOOLGATE_REDIS: redis://:${REDIS_PASSWORD:?run toolgate init first}@redis:6379/0
      TOOLGATE_SANDBOX__BACKEND: docker
      TOOLGATE_SANDBOX__IMAGE: ${SANDBOX_IMAGE:-toolgate-sandbox:local}
      # Used unless toolgate.yaml names upstreams. The default is the host's Ollama.
      OPENAI_BASE_URL: ${OPENAI_BASE_URL:-http://host.docker.internal:11434/v1}
    extra_hosts: ["host.docker.internal:host-gateway"]
    group_add: ["${DOCKER_GID:?run toolgate init first}"]
    ports: ["127.0.0.1:8686:8686", "127.0.0.1:8687:8687"]
    volumes:
      - ./toolgate.yaml:/etc/toolgate/toolgate.yaml:ro
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - toolgate:/var/lib/toolgate
    read_only: true
    tmpfs: [/tmp]
    stop_grace_period: 11m # running requests get shutdown_timeout to finish

  # Here only so that the image gets built. The proxy starts the sandboxes.
  sandbox-image:
    image: toolgate-sandbox:local
    build: {context: ., target: sandbox, args: *bases}
    command: ["true"]
    network_mode: none

  open-webui:
    <<: *service
    profiles: [open-webui]
    image: ${OPEN_WEBUI_IMAGE:-openwebui/open-webui:0.12.4}
    depends_on:
      toolgate: {condition: service_healthy}
    env_file: configs/open-webui.env
    environment:
      OPENAI_API_BASE_URL: http://toolgate:8686/v1
      OPENAI_API_KEY: ${OPEN_WEBUI_KEY:-}
      # Links to files begin with this, so it is the proxy's address as a browser knows it. public_url overrides it.
      OPENAI_API_CONFIGS: '{"0": {"headers": {"Host": "127.0.0.1:8686"}}}'
      WEBUI_ADMIN_EMAIL: ${OPEN_WEBUI_EMAIL:-}
      WEBUI_ADMIN_PASSWORD: ${OPEN_WEBUI_PASSWORD:-}
      ENABLE_SIGNUP: "false"
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["open-webui:/app/backend/data"]

  redis:
    <<: *service
    image: ${REDIS_IMAGE:-redis:7-alpine}
    user: redis
    command: [redis-server, --dir, /data, --appendonly, "yes", --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 30
    volumes: ["redis:/data"]

  prometheus:
    <<: *service
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./configs/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *service
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run toolgate init first}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/traffic.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./configs/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./configs/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  toolgate:
  open-webui:
  redis:
  prometheus:
  grafana:
