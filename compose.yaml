# Rillway with a single-node Apache Kafka:
#
#   RILLWAY_PASSWORD=... docker compose up --build
#   psql -h 127.0.0.1 -p 5433 -U rillway
#
# Kafka is kafka:19092 in a table's options, and 127.0.0.1:9092 from the host.
services:
  rillway:
    build: .
    init: true
    environment:
      RILLWAY_PASSWORD: ${RILLWAY_PASSWORD:?set RILLWAY_PASSWORD to the password that clients will log in with}
    ports:
      - "127.0.0.1:5433:5433"
    volumes:
      - rillway-data:/var/lib/rillway
    depends_on:
      kafka:
        condition: service_healthy

  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports:
      - "127.0.0.1:9092:9092"
    volumes:
      - kafka-data:/var/lib/kafka/data
    healthcheck:
      test: ["CMD", "/opt/kafka/bin/kafka-topics.sh", "--bootstrap-server", "kafka:19092", "--list"]
      interval: 10s
      timeout: 20s
      retries: 12

volumes:
  rillway-data:
  kafka-data:
