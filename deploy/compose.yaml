# Three workers and their database on one machine, to try a cluster out:
#
#   export PGPASSWORD=... MILLRACE_TOKEN=...
#   docker compose -f deploy/compose.yaml up
name: millrace

x-worker: &worker
  image: millrace
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  stop_grace_period: 2m
  depends_on:
    database: { condition: service_healthy }
  environment:
    PGPASSWORD: ${PGPASSWORD:?choose a password for the database}
    MILLRACE_TOKEN: ${MILLRACE_TOKEN:?choose a token for workers and clients}
  entrypoint:
    - millrace
    - run
    - /app/pipeline.ts
    - --cluster=postgres://millrace@database/millrace
    - --state=/var/lib/millrace/state
    - --listen=0.0.0.0:7400
    - --console=0.0.0.0:7401
    - --workers=3
    - --standby

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: millrace
      POSTGRES_PASSWORD: ${PGPASSWORD:?choose a password for the database}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=millrace]
      interval: 2s
      retries: 30
  worker-0:
    <<: *worker
    hostname: worker-0
    command: [--advertise=worker-0:7400]
    volumes: [worker-0:/var/lib/millrace]
    ports: ["127.0.0.1:7400:7400", "127.0.0.1:7401:7401"]
  worker-1:
    <<: *worker
    hostname: worker-1
    command: [--advertise=worker-1:7400]
    volumes: [worker-1:/var/lib/millrace]
  worker-2:
    <<: *worker
    hostname: worker-2
    command: [--advertise=worker-2:7400]
    volumes: [worker-2:/var/lib/millrace]

volumes: { database: {}, worker-0: {}, worker-1: {}, worker-2: {} }
