# JMS clients connect to tcp://127.0.0.1:61616 as app; the status page is at http://127.0.0.1:9404/.
#   BROKER_PASSWORD=... docker compose -f docker/artemis.yml up --build
services:
  artemis:
    image: apache/activemq-artemis:2.44.0
    environment:
      ARTEMIS_USER: app
      ARTEMIS_PASSWORD: ${BROKER_PASSWORD:?choose a password for the user app}
    ports: ["127.0.0.1:5672:5672"]

  jmsgate:
    build: {context: .., dockerfile: docker/Dockerfile}
    command: run --listen tcp://0.0.0.0:61616 --upstream amqp://artemis:5672 --admin 0.0.0.0:9404
    ports: ["127.0.0.1:61616:61616", "127.0.0.1:9404:9404"]
    volumes: ["window:/var/lib/jmsgate"]
    depends_on: [artemis]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 35s

volumes:
  window:
