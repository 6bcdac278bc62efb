# TILEWRIGHT_API_KEYS=... POSTGRES_PASSWORD=... docker compose -f docker/compose.yaml up --build
name: tilewright

x-tilewright: &tilewright
  build:
    context: ..
    dockerfile: docker/Dockerfile
  depends_on:
    database: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 35s  # Longer than TILEWRIGHT_DRAIN_S.
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-shared-stores: &shared-stores
  TILEWRIGHT_BLOB_URL: /blobs
  TILEWRIGHT_DATABASE_URL: postgresql://tilewright@database/tilewright
  # Not in the URL, where some characters would need escaping.
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}

services:
  api:
    <<: *tilewright
    environment:
      <<: *shared-stores
      TILEWRIGHT_API_KEYS: ${TILEWRIGHT_API_KEYS:?choose one or more keys, separated by commas}
      TILEWRIGHT_EMBEDDED_WORKER: "false"
    volumes: ["blobs:/blobs"]
    ports: ["127.0.0.1:8000:8000"]
    networks: [default, inner]

  worker:
    <<: *tilewright
    command: [worker]
    environment: *shared-stores
    # The lock is shared, so that the workers of this machine time one kernel at a time.
    volumes: ["blobs:/blobs", "cache:/cache", "lock:/run/tilewright-lock"]
    networks: [inner]
    healthcheck: {disable: true}  # A worker has no port; the API's /healthz counts it.

  database:
    image: postgres:15
    environment:
      POSTGRES_USER: tilewright
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [inner]
    restart: unless-stopped
    healthcheck:
      # Over TCP: while it first sets itself up, PostgreSQL answers on its Unix socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tilewright]
      interval: 2s
      retries: 30

networks:
  inner: {internal: true}

volumes:
  blobs:
  cache:
  database:
  lock:
