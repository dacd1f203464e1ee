# Two replicas on PostgreSQL, behind Traefik. The three secrets go in deploy/.env: see docs/containers.md.
name: specbridge

x-replica: &replica
  build: ..
  init: true
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: [/var/lib/specbridge]
  tmpfs: [/tmp]
  # Calls in flight get SPECBRIDGE_UPSTREAM_TIMEOUT plus 30 s.
  stop_grace_period: 70s
  depends_on:
    postgres: {condition: service_healthy}
  environment:
    SPECBRIDGE_DATABASE_URL: postgresql://specbridge@postgres/specbridge
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
    SPECBRIDGE_ADMIN_KEY: ${SPECBRIDGE_ADMIN_KEY:?Set it in deploy/.env}
    SPECBRIDGE_SECRET_KEY: ${SPECBRIDGE_SECRET_KEY:?Set it in deploy/.env}
    SPECBRIDGE_PUBLIC_URL: ${SPECBRIDGE_PUBLIC_URL:-http://127.0.0.1:8787}
    SPECBRIDGE_LOG_FORMAT: json

services:
  replica-1: *replica
  replica-2: *replica

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: specbridge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that first sets the database up listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=specbridge]
      interval: 2s
      retries: 60

  traefik:
    image: traefik:v3.7
    restart: unless-stopped
    command:
      - --entryPoints.web.address=:8787
      # By default an upload is cut off after 60 s.
      - --entryPoints.web.transport.respondingTimeouts.readTimeout=3600s
      - --providers.file.filename=/etc/traefik/routes.yaml
      - --global.checkNewVersion=false
    ports: ["127.0.0.1:8787:8787"]
    volumes: ["./traefik.yaml:/etc/traefik/routes.yaml:ro"]
    depends_on:
      replica-1: {condition: service_healthy}
      replica-2: {condition: service_healthy}

volumes:
  database:
