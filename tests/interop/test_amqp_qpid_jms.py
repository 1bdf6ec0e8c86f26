"""Qpid JMS, an AMQP client in Java, on an OpenWire broker, with a stock ActiveMQ client opposite."""

import time

import pytest

from harness.driver import Integer, JavaError, Long
from harness.jms import CLIENT_ACKNOWLEDGE, TRANSACTED, Consumer
from harness.marks import on_one_activemq


@pytest.fixture
def qpid(amqp_gateway, clients):
    return clients("qpid")


def test_every_class_crosses_both_ways(qpid, amqp_gateway, direct, queue):
    session = qpid.session(amqp_gateway.url)
    for source, sink, name in ((session, direct, queue), (direct, session, f"topic://{queue}")):
        consumer = sink.consumer(name)
        for body in ("ä 🙂", b"\x01", {"n": Integer(1)}, ["a", Long(2)], Long(7), None):
            sent = source.send(name, body, {"k": Integer(1)}, reply_to="topic://r", correlation_id="c", priority=7)
            got = consumer.receive()
            assert (got.body, got.properties["k"], got.message_id) == (body, Integer(1), sent.getJMSMessageID())
            assert (got.reply_to, got.correlation_id, got.priority) == ("topic://r", "c", 7)
            assert got.destination == (name if "://" in name else f"queue://{name}")
            assert not [key for key in got.properties if key.startswith("JMS_AMQP")]


def test_transacted_session(qpid, amqp_gateway, direct, queue):
    direct.send_numbered(queue, 2)
    session = qpid.session(amqp_gateway.url, TRANSACTED)
    consumer = session.consumer(queue)
    for attempt, end in enumerate((session.rollback, session.commit), 1):
        got = [consumer.receive(), consumer.receive()]
        assert [(message.body, message.delivery_count) for message in got] == [(n, Integer(attempt)) for n in "01"]
        session.send(f"{queue}.out", str(attempt))
        end()
    session.close()
    assert direct.consumer(f"{queue}.out").receive().body == "2"
    assert direct.consumer(queue).poll() is None


def test_only_what_the_application_saw_counts_as_redelivered(qpid, amqp_gateway, direct, queue):
    direct.send_numbered(queue, 3)
    session = qpid.session(amqp_gateway.url, CLIENT_ACKNOWLEDGE)
    session.consumer(queue).receive()
    session.connection.close()
    consumer = direct.consumer(queue)
    assert [consumer.receive().redelivered for _ in range(3)] == [True, False, False]


def test_pulling_browsing_and_selectors(qpid, amqp_gateway, direct, queue):
    session = qpid.session(f"{amqp_gateway.url}?jms.prefetchPolicy.all=0")
    consumer = session.consumer(queue, "n > 0")
    assert (consumer.poll(0.1), consumer.java.receiveNoWait()) == (None, None)
    for number in range(3):
        direct.send(queue, str(number), {"n": Integer(number)})
    browsed = qpid.session(amqp_gateway.url).java.createBrowser(session.destination(queue)).getEnumeration()
    assert [browsed.nextElement().getText() for _ in range(3)] + [browsed.hasMoreElements()] == ["0", "1", "2", False]
    assert [consumer.java.receiveNoWait().getText(), consumer.receive().body] == ["1", "2"]


def test_durable_subscription_and_client_id(qpid, amqp_gateway, direct, queue):
    def subscribe():
        return Consumer(session.driver, session.java.createDurableSubscriber(session.destination(topic), "news"))

    topic, session = f"topic://{queue}", qpid.connect(amqp_gateway.url, client_id=queue).session()
    with pytest.raises(JavaError, match="InvalidClientIDException"):
        qpid.connect(amqp_gateway.url, client_id=queue)
    subscribe().close()
    direct.send_numbered(topic, 2)
    subscriber = subscribe()
    assert subscriber.receive().body == "0"
    subscriber.close()
    session.java.unsubscribe("news")
    assert subscribe().poll() is None


def test_request_and_reply_over_a_temporary_queue(qpid, amqp_gateway, direct, queue):
    session = qpid.session(amqp_gateway.url)
    temporary = session.java.createTemporaryQueue()
    replies = session.consumer(temporary)
    sent = session.send(queue, "ping", reply_to=temporary, anonymous=True)
    request = direct.consumer(queue).receive()
    direct.send(request.java.getJMSReplyTo(), "pong", correlation_id=request.message_id)
    assert replies.receive().correlation_id == sent.getJMSMessageID()
    replies.close()
    temporary.delete()


@on_one_activemq
def test_delivery_delay(qpid, amqp_gateway, direct, queue):
    session, consumer = qpid.session(amqp_gateway.url), direct.consumer(queue)
    session.producer(queue).setDeliveryDelay(700)
    began = time.monotonic()
    session.send(queue, "later")
    assert consumer.receive().body == "later"
    assert time.monotonic() - began > 0.65


@on_one_activemq
def test_wrong_password(qpid, amqp_gateway):
    with pytest.raises(JavaError) as raised:
        qpid.connect(amqp_gateway.url, password="wrong")
    assert "JMSSecurityException" in raised.value.classes
