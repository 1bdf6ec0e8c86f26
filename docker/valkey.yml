# Two gateways with one duplicate window. JMS clients connect as app to
# failover:(tcp://127.0.0.1:61616,tcp://127.0.0.1:61626); the status pages are on ports 9404 and 9405.
#   BROKER_PASSWORD=... docker compose -f docker/valkey.yml up --build
services:
  rabbitmq:
    image: rabbitmq:4.2
    environment:
      RABBITMQ_DEFAULT_USER: app
      RABBITMQ_DEFAULT_PASS: ${BROKER_PASSWORD:?choose a password for the user app}
    ports: ["127.0.0.1:5672:5672"]

  valkey:
    image: valkey/valkey:8
    command: valkey-server --appendonly yes --maxmemory-policy noeviction
    volumes: ["window:/data"]

  first: &gateway
    build: {context: .., dockerfile: docker/Dockerfile}
    command: >-
      run --listen tcp://0.0.0.0:61616 --upstream amqp://rabbitmq:5672 --admin 0.0.0.0:9404
      --dedup-store redis://valkey:6379
    ports: ["127.0.0.1:61616:61616", "127.0.0.1:9404:9404"]
    depends_on: [rabbitmq, valkey]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 35s

  second:
    <<: *gateway
    ports: ["127.0.0.1:61626:61616", "127.0.0.1:9405:9404"]

volumes:
  window:
