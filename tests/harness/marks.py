"""Marks that narrow the `amqp_broker` fixture."""

import pytest


def on(*brokers: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("amqp_broker", brokers, indirect=True)


# These keep the bare message as it was sent: ActiveMQ does with its default transformer, "native".
on_faithful_brokers = on("artemis", "rabbitmq", "activemq6")
# For what the broker has no part in.
on_one_broker = on("artemis")
on_one_activemq = pytest.mark.parametrize("openwire_broker", ["activemq6"], indirect=True)
