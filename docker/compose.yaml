# A trial pipeline: one broker, two workers, a producer, the dashboard at http://127.0.0.1:8050,
# and scores on request at http://127.0.0.1:8000/predict. Without a token, only those are missing.
#   export DRIFTLINE_SERVE_TOKEN=$(openssl rand -hex 16)
#   docker compose -f docker/compose.yaml up --build
name: driftline

x-driftline: &driftline
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment:
    DRIFTLINE_BOOTSTRAP: kafka:9092
    DRIFTLINE_PARTITIONS: "4"
    DRIFTLINE_HEALTH_PORT: "8080"
    DRIFTLINE_LOG_FORMAT: json
  depends_on:
    kafka:
      condition: service_healthy
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.0.2
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 10s
      timeout: 20s
      retries: 12

  worker:
    <<: *driftline
    command: [worker]
    deploy:
      replicas: 2
    restart: on-failure
    mem_limit: 2g
    stop_grace_period: 45s
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8080/readyz")
      interval: 5s
      start_period: 60s

  producer:
    <<: *driftline
    command: [produce, hyperplane, --rate, "200"]

  dashboard:
    <<: *driftline
    # Every address of its container, but only loopback on the host.
    command: [dashboard, --host, 0.0.0.0]
    ports: ["127.0.0.1:8050:8050"]
    restart: on-failure
    mem_limit: 1g

  serve:
    <<: *driftline
    command: [serve, --host, 0.0.0.0]
    environment:
      DRIFTLINE_BOOTSTRAP: kafka:9092
      DRIFTLINE_LOG_FORMAT: json
      DRIFTLINE_SERVE_TOKEN: ${DRIFTLINE_SERVE_TOKEN:-}
    ports: ["127.0.0.1:8000:8000"]
    restart: on-failure:3
    mem_limit: 2g
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8000/readyz")
      interval: 5s
      start_period: 90s

volumes:
  kafka:
