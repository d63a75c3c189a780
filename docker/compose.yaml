# Run make-env.sh first. docs/deployment.md has the rest.

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-trialweb: &trialweb
  <<: *service
  image: trialweb:local
  pull_policy: never
  init: true
  read_only: true
  cap_drop: [ALL]
  # /tmp is a volume of the container's own, since an unpacked study may not fit in memory.
  volumes: ["data:/data", "/tmp"]
  env_file: .env
  environment:
    TRIALWEB_PUBLIC_URL: "https://${TRIALWEB_HOST:?run make-env.sh}"
    TRIALWEB_SECRET_KEY: "${TRIALWEB_SECRET_KEY:?run make-env.sh}"
    TRIALWEB_METRICS_TOKEN: "${TRIALWEB_METRICS_TOKEN:?run make-env.sh}"
    TRIALWEB_DATABASE_URL: "postgresql://trialweb:${POSTGRES_PASSWORD:?run make-env.sh}@postgres:5432/trialweb"
    TRIALWEB_BROKER_URL: "redis://:${REDIS_PASSWORD:?run make-env.sh}@redis:6379/0"
    TRIALWEB_LOG_LEVEL: "${TRIALWEB_LOG_LEVEL:-info}"
    TRIALWEB_DEBUG: "false"
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-timing: &timing
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 60s

x-background: &background
  <<: *trialweb
  # A job that needs longer runs again on another worker.
  stop_grace_period: 60s
  healthcheck:
    <<: *timing
    test: [CMD, sh, -c, "find /tmp/heartbeat -mmin -2 | grep -q ."]

services:
  proxy:
    <<: *service
    image: caddy:2.11-alpine
    cap_drop: [ALL]
    # The second lets it read a key that only its owner on the host may.
    cap_add: [NET_BIND_SERVICE, DAC_OVERRIDE]
    environment:
      TRIALWEB_HOST: "${TRIALWEB_HOST:?run make-env.sh}"
      TRIALWEB_TLS: "${TRIALWEB_TLS:?run make-env.sh}"
      # Docker passes on the host's outgoing proxy, to which Caddy would send each request unencrypted.
      NO_PROXY: web
    ports: ["80:80", "443:443", "${TRIALWEB_METRICS_ADDRESS:-127.0.0.1}:9464:9464"]
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "./certificates:/certificates:ro", "caddy:/data"]
    networks: [front]
    depends_on:
      web: {condition: service_healthy}
    healthcheck:
      <<: *timing
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:9464/healthz"]

  migrate:
    <<: *trialweb
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        EXTRAS: "${TRIALWEB_EXTRAS:-}"
    command: [trialweb, migrate, --no-input]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *trialweb
    command: [trialweb, web, --host, 0.0.0.0, --port, "8000"]
    networks: [front, default]
    healthcheck:
      <<: *timing
      test:
        - CMD
        - python
        - -c
        - "from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/healthz')"

  short-worker:
    <<: *background
    command: [python, -m, workers, --queues, short, --no-sweep, --heartbeat, /tmp/heartbeat]
    deploy:
      replicas: ${TRIALWEB_SHORT_WORKERS:-1}

  long-worker:
    <<: *background
    command: [python, -m, workers, --queues, long, --no-sweep, --heartbeat, /tmp/heartbeat]
    deploy:
      replicas: ${TRIALWEB_LONG_WORKERS:-2}

  sweep:
    <<: *background
    command: [python, -m, workers, --sweep-only, --heartbeat, /tmp/heartbeat]

  postgres:
    <<: *service
    image: postgres:17-bookworm
    # By default an error is logged with its statement and the values of its row.
    command: [postgres, -c, log_min_messages=log, -c, log_min_error_statement=panic]
    shm_size: 256mb
    environment:
      POSTGRES_USER: trialweb
      POSTGRES_DB: trialweb
      POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?run make-env.sh}"
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *timing
      # By TCP, since the server that sets up a new database answers on the socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, trialweb]

  redis:
    <<: *service
    image: redis:7.2-alpine
    user: redis
    cap_drop: [ALL]
    # Nothing is saved: jobs are in the database, and the sweep sends lost messages again.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run make-env.sh}"]
    environment:
      REDISCLI_AUTH: "${REDIS_PASSWORD:?run make-env.sh}"
    healthcheck:
      <<: *timing
      test: [CMD, sh, -c, "redis-cli -p 6379 ping | grep -q PONG"]

networks:
  front: {}

volumes:
  data: {}
  postgres: {}
  caddy: {}
