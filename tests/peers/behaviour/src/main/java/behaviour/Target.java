package behaviour;

/** What answers at the URL. Where targets may differ, a test asserts each one's own behaviour. */
enum Target {
    /** ActiveMQ with no gateway, which proves the tests. */
    DIRECT,
    RABBITMQ,
    ARTEMIS,
    /** The gateway on ActiveMQ's AMQP connector. */
    ACTIVEMQ,
    /** Two gateways back to back, on ActiveMQ's OpenWire connector. */
    CHAIN;

    boolean isGateway() {
        return this != DIRECT;
    }

    boolean endsInActiveMQ() {
        return this != RABBITMQ && this != ARTEMIS;
    }

    /** A RabbitMQ classic queue knows only whether a message has been out before, for whatever reason. */
    boolean countsDeliveries() {
        return this != RABBITMQ;
    }
}
