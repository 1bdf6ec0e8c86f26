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
    CHAIN,
    /** The generic profile, on Qpid Broker-J. It runs only the tests of what that profile offers. */
    GENERIC;

    boolean isGateway() {
        return this != DIRECT;
    }

    boolean endsInActiveMQ() {
        return this == DIRECT || this == ACTIVEMQ || this == CHAIN;
    }

    /** A RabbitMQ classic queue knows only whether a message has been out before, for whatever reason. */
    boolean countsDeliveries() {
        return this != RABBITMQ;
    }
}
