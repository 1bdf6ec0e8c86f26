"""An AMQP message that a JMS application receives and sends on is the same message."""

import uuid

import pytest
from proton import UNDESCRIBED, Array, Data, Described, char, decimal32, int32, symbol, timestamp, ubyte, uint, ulong

from harness.amqp_message import AmqpMessage, data, sequence, typed, value
from harness.broker import unique
from harness.driver import Long
from harness.marks import on, on_faithful_brokers, on_one_broker

UNUSUAL = {
    "ubyte": ubyte(1),
    "uint": uint(2),
    "ulong": ulong(2**64 - 1),
    "time": timestamp(5),
    "symbol": symbol("s"),
    "uuid": uuid.UUID(int=7),
    "char": char("🙂"),
    "decimal": decimal32(0x3280000F),
    "binary": b"TE",
    "null": None,
}
MESSAGES = [
    AmqpMessage(value("x"), UNUSUAL),
    AmqpMessage(value(UNUSUAL)),
    AmqpMessage(value({symbol("key"): [ubyte(1), {"deep": uint(2)}]})),
    AmqpMessage(sequence(list(UNUSUAL.values()))),
    AmqpMessage(sequence(["a"], ["b", "c"])),
    AmqpMessage(value(["a", int32(1)])),
    AmqpMessage(value(Array(UNDESCRIBED, Data.UINT, uint(1), uint(2)))),
    AmqpMessage(value(b"\x01\x02")),
    AmqpMessage(data(b"ab", b"cd")),
    AmqpMessage(value(uint(7))),
    AmqpMessage(value(None)),
    AmqpMessage(data(b"\x1f\x8b"), content_type="application/json", content_encoding="gzip"),
    AmqpMessage(value("x"), annotations={"x-opt-route": {"hops": [uint(1), "b"]}, "x-flag": symbol("on")}),
    AmqpMessage(value("x"), footer={"x-signature": b"\x01", "x-count": ulong(1)}),
    AmqpMessage(value("x"), correlation_id=b"\xc3\x28", subject="s", group_id="g", reply_to_group_id="r"),
    AmqpMessage(value("x"), correlation_id=ulong(42), group_id="g", group_sequence=2**32 - 1),
]
# JMS gives a message that is sent on a new id, destination and time, so those are not compared.
KEPT = [
    "body",
    "properties",
    "footer",
    "subject",
    "correlation_id",
    "content_type",
    "content_encoding",
    "group_id",
    "reply_to_group_id",
]


@pytest.fixture
def forward(each_jms, gateway, native, queue):
    """forward(message, change) takes it from AMQP through a JMS application, which may change it, back to AMQP."""
    onward = unique()
    session = each_jms.session(gateway.url)
    sender, receiver = native.queue_sender(queue), native.queue_receiver(onward)
    consumer = session.consumer(queue)

    def through_jms(message, change=lambda java: None):
        sender.send(message)
        received = consumer.receive()
        change(received.java)
        session.send(onward, received)
        return receiver.receive()

    return through_jms


@on("artemis", "rabbitmq")  # ActiveMQ drops the native sender of some of these messages with amqp:decode-error
def test_forwarded_message_is_unchanged(forward):
    for message in MESSAGES:
        sent, got = AmqpMessage.decode(message.encode()), forward(message)
        assert {name: typed(getattr(got, name)) for name in KEPT} == {name: typed(getattr(sent, name)) for name in KEPT}
        assert got.group_sequence == sent.group_sequence
        assert typed([got.annotations.get(key) for key in sent.annotations]) == typed([*sent.annotations.values()])


@on_one_broker
def test_large_annotation_on_no_body_is_kept(forward):
    annotation = "a" * 512 * 1024
    got = forward(AmqpMessage(annotations={"x-large": annotation}))
    assert got.body == []
    assert got.annotations["x-large"] == annotation


@on_one_broker
def test_property_that_jms_cannot_hold_is_kept(forward):
    properties = {"odd": Described(symbol("example:odd"), "v"), "plain": "p"}
    assert typed(forward(AmqpMessage(value("x"), properties)).properties) == typed(properties)


@on_one_broker
def test_hint_that_no_longer_fits_is_ignored(forward):
    def rewrite(java):
        java.clearBody()
        java.setString("n", "text now")
        java.setLong("m", -1)

    got = forward(AmqpMessage(value({"n": uint(1), "m": uint(2)})), rewrite)
    assert typed(got.content) == typed({"n": "text now", "m": -1})


@on_faithful_brokers
def test_content_type_rides_under_activemqs_name(jms, gateway, native, queue):
    native.send(queue, AmqpMessage(data(b"x"), content_type="x/y", content_encoding="gzip"))
    properties = jms.session(gateway.url).consumer(queue).receive().properties
    assert (properties["JMS_AMQP_ContentType"], properties["JMS_AMQP_ContentEncoding"]) == ("x/y", "gzip")


def user_properties(message):
    return {name: item for name, item in message.properties.items() if name != "JMSXDeliveryCount"}


@on_faithful_brokers
def test_ordinary_amqp_message_gains_no_properties(jms, gateway, native, queue):
    bodies = [value("x"), data(b"x"), value({"a": int32(1)}), sequence(["a"])]
    native.send(queue, *(AmqpMessage(body, {"n": 1}, durable=True, message_id="m") for body in bodies))
    consumer = jms.session(gateway.url).consumer(queue)
    assert [user_properties(consumer.receive()) for _ in bodies] == [{"n": Long(1)}] * len(bodies)


def test_ordinary_jms_message_gains_no_properties(jms, gateway, queue):
    session = jms.session(gateway.url)
    consumer = session.consumer(queue)
    for body in ("x", b"x", {"a": "b"}, ["a"], Long(1), None):
        session.send(queue, body, {"n": Long(1)}, ttl=100_000, reply_to=queue)
        assert user_properties(consumer.receive()) == {"n": Long(1)}, body


@on_faithful_brokers
def test_message_that_an_amqp_client_sends_on_keeps_its_id_and_expiry(jms, gateway, native, queue):
    onward = unique()
    session = jms.session(gateway.url)
    sent = session.send(queue, {"a": Long(1)}, {"k": "v"}, ttl=100_000)
    in_between = native.receive(queue)
    in_between.to = native.broker.queue_address(onward)
    native.send(onward, in_between)
    got = session.consumer(onward).receive()
    assert (got.body, user_properties(got)) == ({"a": Long(1)}, {"k": "v"})
    assert (got.message_id, got.expiration) == (sent.getJMSMessageID(), sent.getJMSExpiration())
