"""Each failure gives the client a clear exception and the log one line, and loses nothing."""

from contextlib import contextmanager

import pytest
from proton import Delivery

from harness.amqp_message import AmqpMessage, value
from harness.broker import DENIED_PREFIX, LIMITED_PASSWORD, LIMITED_USER, USER, unique
from harness.driver import JavaError
from harness.jms import CLIENT_ACKNOWLEDGE, TRANSACTED
from harness.marks import on, on_faithful_brokers, on_one_broker
from harness.process import HOST, free_port, wait_until


@contextmanager
def refused(gateway, kind, phrase):
    """The block must raise this exception, and the gateway must log the same cause, once."""
    before = len(gateway.log_lines(phrase))
    with pytest.raises(JavaError, match=f"(?i){phrase}") as raised:
        yield
    assert raised.value.kind == kind, raised.value
    wait_until(lambda: len(gateway.log_lines(phrase)) > before, f"a log line about {phrase!r}", 5)
    assert len(gateway.log_lines(phrase)) == before + 1, gateway.log


def assert_still_works(session, queue):
    session.send(queue, "next")
    assert session.consumer(queue).receive().body == "next"


def test_wrong_password(each_jms, gateway):
    with refused(gateway, "JMSSecurityException", "password|login"):
        each_jms.connect(gateway.url, USER, "not-the-right-one")
    assert "not-the-right-one" not in gateway.log


def test_login_without_credentials_from_loopback_goes_to_the_broker(jms, gateway, queue):
    assert_still_works(jms.connect(gateway.url, None, None).session(), queue)


def test_unreachable_broker(each_jms, start_gateway):
    gateway = start_gateway(f"amqp://{HOST}:{free_port()}")
    with pytest.raises(JavaError, match="(?i)broker") as raised:
        each_jms.connect(gateway.url)
    assert raised.value.kind != "JMSSecurityException"
    assert "JMSException" in raised.value.classes
    assert gateway.wait_for_log("refused")
    wait_until(lambda: gateway.get("/readyz")[0] == 503, "/readyz to fail")


def test_lost_broker_is_reported_and_loses_nothing(jms, amqp_broker, start_gateway, start_proxy, queue):
    proxy = start_proxy(amqp_broker.ports["amqp"])
    gateway = start_gateway(proxy.url("amqp"))
    session = jms.session(gateway.url, CLIENT_ACKNOWLEDGE)
    session.send(queue, "x")
    session.consumer(queue).receive()
    proxy.cut()
    assert session.connection.next_error()
    assert jms.session(gateway.url).consumer(queue).receive().body == "x"


@pytest.mark.parametrize("anonymous", [False, True], ids=["named", "anonymous"])
def test_missing_right_to_send(each_jms, gateway, queue, anonymous):
    denied = unique(DENIED_PREFIX + "q")
    session = each_jms.connect(gateway.url, LIMITED_USER, LIMITED_PASSWORD).session()
    with refused(gateway, "JMSSecurityException", denied):
        session.send(denied, "x", anonymous=anonymous)
    assert_still_works(session, queue)


def test_missing_right_to_consume(jms, gateway, queue):
    denied = unique(DENIED_PREFIX + "q")
    owner = jms.session(gateway.url)
    owner.send(denied, "kept")
    session = jms.connect(gateway.url, LIMITED_USER, LIMITED_PASSWORD).session()
    bystander = session.consumer(queue)
    with refused(gateway, "JMSSecurityException", denied):
        session.consumer(denied)
    session.send(queue, "next")
    assert bystander.receive().body == "next"
    assert owner.consumer(denied).receive().body == "kept"


def test_refused_async_send_reaches_the_exception_listener(jms, gateway):
    denied = unique(DENIED_PREFIX + "q")
    session = jms.connect(gateway.url, LIMITED_USER, LIMITED_PASSWORD).session()
    session.send(denied, "x", persistent=False, anonymous=True)
    assert denied in str(session.connection.next_error())


@on("rabbitmq")
def test_message_past_the_brokers_size_limit(jms, gateway, queue):
    session = jms.session(gateway.url)
    message = jms.driver.static("Messages", "zeros", session.java, 17 << 20)
    with refused(gateway, "ResourceAllocationException", "bytes"):
        session.send(queue, message)
    assert_still_works(session, queue)


@on("rabbitmq")
def test_full_queue_refuses_the_send(jms, gateway, amqp_broker, queue):
    amqp_broker.ensure_queue(queue, {"x-max-length": 1, "x-overflow": "reject-publish"})
    session = jms.session(gateway.url)
    session.send(queue, "fits")
    with refused(gateway, "JMSException", "reject"):
        session.send(queue, "does not fit")
    assert session.consumer(queue).receive().body == "fits"


@on_one_broker
def test_body_that_inflates_past_the_size_limit(jms, gateway, queue):
    session = jms.session(gateway.url + "?jms.useCompression=true")
    message = jms.driver.static("Messages", "zeros", session.java, 200_000_000)
    with refused(gateway, "ResourceAllocationException", "inflat"):
        session.send(queue, message)
    assert_still_works(session, queue)


@on_one_broker
def test_blob_message(each_jms, gateway, queue):
    session = each_jms.session(gateway.url)
    blob = session.java.createBlobMessage(each_jms.driver.new("java.net.URL", "file:/blob"))
    with refused(gateway, "JMSException", "blob"):
        session.send(queue, blob)
    assert_still_works(session, queue)


@on_faithful_brokers
def test_untranslatable_delivery_is_dead_lettered_intact(jms, gateway, native, queue):
    marker = queue.encode()
    malformed_text = b"\x00\x53\x77\xa1" + bytes([len(marker) + 2]) + b"\xc3\x28" + marker
    native.send(queue, AmqpMessage(durable=True).encode() + malformed_text, AmqpMessage(value("good")))
    consumer = jms.session(gateway.url).consumer(queue)
    assert consumer.receive().body == "good"

    # Other tests share the dead-letter queue, so their messages are left unsettled.
    dead_letters = native.queue_receiver("ActiveMQ.DLQ")
    while malformed_text not in (letter := dead_letters.poll_bytes(15, accept=False) or pytest.fail("no dead letter")):
        pass
    dead_letters.settle(Delivery.ACCEPTED)
    assert "UTF-8" in AmqpMessage.decode(letter.replace(malformed_text, b"")).properties["dlqDeliveryFailureCause"]
    assert len(gateway.log_lines("UTF-8")) == 1
    consumer.close()
    assert native.queue_receiver(queue).poll_bytes() is None


def test_poison_stays_in_its_queue_when_the_dead_letter_queue_is_denied(amqp_broker, start_gateway, jms, queue):
    gateway = start_gateway(amqp_broker.amqp_url, rules=[{"queue": {"dead_letter": f"{DENIED_PREFIX}{queue}"}}])
    jms.session(gateway.url).send(queue, "poison")
    url = f"{gateway.url}?jms.redeliveryPolicy.maximumRedeliveries=0"
    session = jms.connect(url, LIMITED_USER, LIMITED_PASSWORD).session(TRANSACTED)
    session.consumer(queue).receive()
    session.rollback()
    assert "could not be dead-lettered" in str(session.connection.next_error())
    session.connection.close()
    assert jms.session(gateway.url).consumer(queue).receive().body == "poison"


@on("rabbitmq")
def test_an_existing_queue_needs_no_right_to_configure(amqp_broker, gateway, jms, queue):
    session, provisioned = jms.connect(gateway.url, LIMITED_USER, LIMITED_PASSWORD).session(), f"provisioned.{queue}"
    with pytest.raises(JavaError, match="configure"):
        session.send(provisioned, "too early")
    amqp_broker.ensure_queue(provisioned)
    session.send(provisioned, "in time")
    assert session.consumer(provisioned).receive().body == "in time"
