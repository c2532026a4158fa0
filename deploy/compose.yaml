# The engine with MongoDB, on one machine. Settings such as a provider's key go in deploy/.env.
#   docker compose --file deploy/compose.yaml up --detach --wait
#   docker compose --file deploy/compose.yaml exec engine harness-engine users add you@example.com --admin
name: harness-engine

x-engine: &engine
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      WITH_CLAUDE_SDK: ${WITH_CLAUDE_SDK:-false}
  init: true
  read_only: true
  tmpfs: ["/tmp:exec"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-database: &database
  MONGODB_URI: mongodb://mongodb:27017
  MONGODB_DATABASE: harness_engine

services:
  # It has no password, so no port of it is published.
  mongodb:
    image: mongo:8.0
    restart: unless-stopped
    volumes: ["mongodb:/data/db"]
    healthcheck:
      test: [CMD, mongosh, --quiet, --eval, "db.runCommand({ ping: 1 })"]
      interval: 10s
      retries: 12

  migrate:
    <<: *engine
    command: [migrate, up]
    environment: *database
    depends_on:
      mongodb: { condition: service_healthy }

  engine:
    <<: *engine
    command: [serve]
    restart: unless-stopped
    ports: ["127.0.0.1:8001:8001"]
    env_file:
      - { path: .env, required: false }
    environment:
      <<: *database
      HARNESS_ENGINE_MIGRATIONS_PRE_DEPLOY: "true"
      HARNESS_ENGINE_PUBLIC_URL: ${HARNESS_ENGINE_PUBLIC_URL:-http://localhost:8001}
    depends_on:
      migrate: { condition: service_completed_successfully }
    # Longer than HARNESS_ENGINE_DRAIN_SECONDS.
    stop_grace_period: 35s
    healthcheck:
      test: [CMD, node, --eval, "fetch('http://127.0.0.1:8001/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 10s
      retries: 6

volumes:
  mongodb:
