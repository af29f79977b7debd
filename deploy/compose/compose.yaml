# Three NATS nodes, three ledgers and the projector. docs/deployment.md has the steps, and what .env must hold.
name: opledger

x-node: &node
  image: nats:2.15
  restart: unless-stopped
  command: ["-c", "/etc/nats/node.conf"]
  configs:
    - {source: roles, target: /etc/nats/nats.conf}
    - {source: node, target: /etc/nats/node.conf}

x-node-environment: &node-environment
  LEDGER_NATS_PASSWORD: ${LEDGER_NATS_PASSWORD:?}
  ADMIN_NATS_PASSWORD: ${ADMIN_NATS_PASSWORD:?}
  SERVICE_NATS_PASSWORD: ${SERVICE_NATS_PASSWORD:?}
  SUPPORT_NATS_PASSWORD: ${SUPPORT_NATS_PASSWORD:?}
  OPERATOR1_NATS_PASSWORD: ${OPERATOR1_NATS_PASSWORD:?}
  OPERATOR2_NATS_PASSWORD: ${OPERATOR2_NATS_PASSWORD:?}
  AUDITOR_NATS_PASSWORD: ${AUDITOR_NATS_PASSWORD:?}
  PROJECTOR_NATS_PASSWORD: ${PROJECTOR_NATS_PASSWORD:?}
  ROUTE_PASSWORD: ${ROUTE_NATS_PASSWORD:?}
  ROUTES: >-
    ["nats://route:${ROUTE_NATS_PASSWORD:?}@nats1:6222",
    "nats://route:${ROUTE_NATS_PASSWORD:?}@nats2:6222",
    "nats://route:${ROUTE_NATS_PASSWORD:?}@nats3:6222"]

x-program: &program
  image: opledger:${OPLEDGER_VERSION:?}
  pull_policy: never
  restart: unless-stopped
  depends_on: [nats1, nats2, nats3]
  cap_drop: [ALL]
  configs:
    - {source: settings, target: /etc/opledger/ledger.toml}

x-ledger: &ledger
  <<: *program
  command: ["ledger", "serve", "--config", "/etc/opledger/ledger.toml"]
  # The attempt timeout of 30 s, and 25 s to close.
  stop_grace_period: 60s
  mem_limit: 1g
  environment:
    NATS_USER: ledger
    NATS_PASSWORD: ${LEDGER_NATS_PASSWORD:?}
    STRIPE_API_KEY: ${STRIPE_API_KEY:?}
    STRIPE_WEBHOOK_SECRET: ${STRIPE_WEBHOOK_SECRET:?}

services:
  nats1:
    <<: *node
    environment: {<<: *node-environment, SERVER_NAME: nats1}
    volumes: ["nats1:/data"]
    ports: ["127.0.0.1:4231:4222"]
  nats2:
    <<: *node
    environment: {<<: *node-environment, SERVER_NAME: nats2}
    volumes: ["nats2:/data"]
    ports: ["127.0.0.1:4232:4222"]
  nats3:
    <<: *node
    environment: {<<: *node-environment, SERVER_NAME: nats3}
    volumes: ["nats3:/data"]
    ports: ["127.0.0.1:4233:4222"]

  ledger1:
    <<: *ledger
    ports: ["127.0.0.1:8091:8080"]
  ledger2:
    <<: *ledger
    ports: ["127.0.0.1:8092:8080"]
  ledger3:
    <<: *ledger
    ports: ["127.0.0.1:8093:8080"]

  projector:
    <<: *program
    command: ["projector", "run", "--config", "/etc/opledger/ledger.toml"]
    environment:
      NATS_USER: projector
      NATS_PASSWORD: ${PROJECTOR_NATS_PASSWORD:?}
    volumes: ["views:/var/lib/opledger"]
    ports: ["127.0.0.1:8081:8081"]

configs:
  roles: {file: ../../nats.conf}
  node: {file: node.conf}
  settings: {file: ledger.toml}

volumes:
  nats1:
  nats2:
  nats3:
  views:
