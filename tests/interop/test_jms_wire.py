"""OpenWire negotiation and keep-alives."""

import pytest

from harness.amqp_message import AmqpMessage, value
from harness.driver import Long
from harness.jms import CLIENT_ACKNOWLEDGE
from harness.marks import on_one_broker
from harness.process import wait_until

pytestmark = on_one_broker
IMPATIENT = "?wireFormat.maxInactivityDuration=1500&wireFormat.maxInactivityDurationInitalDelay=1500"


@pytest.mark.parametrize("version", range(3, 13))
def test_each_wire_version_exchanges_messages_with_the_newest(each_jms, gateway, queue, version):
    old = each_jms.session(f"{gateway.url}?wireFormat.version={version}", CLIENT_ACKNOWLEDGE)
    new = each_jms.session(gateway.url, CLIENT_ACKNOWLEDGE)
    assert old.connection.java.getProtocolVersion() == version
    for sender, receiver in ((old, new), (new, old)):
        sent = sender.send(queue, "ä🙂", {"n": Long(1)}, correlation_id="c", reply_to=queue, priority=6)
        consumer = receiver.consumer(queue)
        got = consumer.receive()
        assert (got.body, got.properties["n"], got.correlation_id, got.priority) == ("ä🙂", Long(1), "c", 6)
        assert (got.message_id, got.reply_to) == (sent.getJMSMessageID(), f"queue://{queue}")
        got.java.acknowledge()
        consumer.close()
    assert old.consumer(queue).poll(0.05) is None


@pytest.mark.parametrize(
    "option",
    ["tightEncodingEnabled=false", "cacheEnabled=false", "sizePrefixDisabled=true", "stackTraceEnabled=false"],
)
def test_encoding_options_mix(jms, gateway, queue, option):
    special, usual = jms.session(f"{gateway.url}?wireFormat.{option}"), jms.session(gateway.url)
    for sender, receiver in ((special, usual), (usual, special)):
        sender.send(queue, {"a": "b"})
        consumer = receiver.consumer(queue)
        assert consumer.receive().body == {"a": "b"}
        consumer.close()


def test_other_providers_get_the_id_in_numbers_too(jms, gateway, queue):
    """The .NET client spells a message id from its numbers alone."""
    session = jms.session(f"{gateway.url}?wireFormat.providerName=other", CLIENT_ACKNOWLEDGE)
    sent = session.send(queue, "x")
    consumer = session.consumer(queue)
    got = consumer.receive().java
    spelled = f"{got.getMessageId().getProducerId().toString()}:{got.getMessageId().getProducerSequenceId()}"
    assert spelled == sent.getJMSMessageID()
    got.acknowledge()
    consumer.close()
    assert session.consumer(queue).poll(0.05) is None


@pytest.mark.parametrize("option", ["providerName=other", "version=9"])
def test_a_failover_client_that_is_shown_numbers_gets_its_redelivery(jms, gateway, start_proxy, queue, option):
    proxy = start_proxy(gateway.port)
    jms.session(gateway.url).send(queue, "x")
    consumer = jms.session(f"failover:({proxy.url('tcp')}?wireFormat.{option})").consumer(queue)
    wait_until(lambda: consumer.java.getMessageSize() == 1, "the prefetch")
    proxy.hold_requests()
    assert consumer.receive().body == "x"
    proxy.cut()
    assert consumer.receive().java.getJMSRedelivered()


def test_idle_connection_is_kept_alive(jms, gateway, queue):
    connection = jms.connect(gateway.url + IMPATIENT)
    assert connection.next_error(timeout=4) is None
    session = connection.session()
    session.send(queue, "x")
    assert session.consumer(queue).receive().body == "x"


def test_silent_client_is_dropped_and_its_messages_return(jms, gateway, start_proxy, queue):
    proxy = start_proxy(gateway.port)
    session = jms.session(proxy.url("tcp") + IMPATIENT, CLIENT_ACKNOWLEDGE)
    session.send(queue, "x")
    session.consumer(queue).receive()
    proxy.hold_requests()
    assert jms.session(gateway.url).consumer(queue).receive().body == "x"
    proxy.cut()


def test_generated_ids_suit_old_failover_clients(clients, gateway, native, queue):
    """Their duplicate audit holds a sequence number in an int."""
    native.send(queue, *[AmqpMessage(value("x"))] * 3)
    consumer = clients("5").session(f"failover:({gateway.url}?wireFormat.version=10)").consumer(queue)
    sequences = [consumer.receive().java.getMessageId().getProducerSequenceId() for _ in range(3)]
    assert all(0 <= sequence < 2**31 for sequence in sequences)
