"""What the duplicate tests share: each kind of listener in front of each broker, behind one JMS face."""

import uuid

import pytest

from .jms import AUTO_ACKNOWLEDGE

ID = "MessageDeduplicationId"
DROPPED = "jmsgate_duplicates_dropped_total"
UNCHECKED = "jmsgate_unchecked_total"
# A broker, and the protocol that the gateway speaks to it.
WAYS = ["artemis-amqp", "rabbitmq-amqp", "activemq6-amqp", "activemq6-tcp"]
every_way = pytest.mark.parametrize("way", WAYS, indirect=True)
both_listeners = pytest.mark.parametrize("way", ["artemis-amqp", "activemq6-tcp"], indirect=True)
openwire_listener = pytest.mark.parametrize("way", WAYS[:3], indirect=True)


class Way:
    """The ActiveMQ client on an OpenWire listener, or Qpid JMS on an AMQP one."""

    def __init__(self, broker, scheme, clients, start_gateway):
        self.broker, self.scheme, self.clients = broker, scheme, clients
        self.client = clients("6" if scheme == "amqp" else "qpid")
        self._start_gateway = start_gateway

    def gateway(self, *, through=None, dedup=None, **options):
        """`through` is a proxy to the broker, and `dedup` the settings for every destination."""
        if dedup:
            options["rules"] = [{"dedup": dedup}]
        return self._start_gateway((through or self.broker).url(self.scheme), **options)

    def session(self, gateway, mode=AUTO_ACKNOWLEDGE):
        return self.client.session(gateway.url, mode)

    def drain(self, gateway, queue):
        """The bodies in a queue. A last message shows that there are no more, with no need to wait."""
        session = self.session(gateway)
        session.send(queue, f"the end {uuid.uuid4()}")
        consumer, bodies = session.consumer(queue), []
        while not str(body := consumer.receive().body).startswith("the end"):
            bodies.append(body)
        session.connection.close()
        return bodies


def send_later(session, queue, body, properties):
    """A synchronous send that does not block the test."""
    return session.producer(queue).later("send", session.message(body, properties))
