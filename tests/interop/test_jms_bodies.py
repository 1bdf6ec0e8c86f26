"""Bodies and value types between JMS clients of the gateway and native AMQP clients of the broker."""

import random
import uuid

import pytest
from proton import (
    UNDESCRIBED,
    Array,
    Data,
    byte,
    char,
    decimal32,
    decimal64,
    decimal128,
    float32,
    int32,
    short,
    symbol,
    timestamp,
    ubyte,
    uint,
    ulong,
    ushort,
)

from harness.amqp_message import AmqpMessage, data, sequence, typed, value
from harness.driver import Byte, Character, Double, Float, Integer, Long, Short
from harness.marks import on_faithful_brokers, on_one_broker

MESSAGE_TYPE = "x-opt-jms-msg-type"
TYPE_CODES = {
    "Message": 0,
    "ObjectMessage": 1,
    "MapMessage": 2,
    "BytesMessage": 3,
    "StreamMessage": 4,
    "TextMessage": 5,
}
SERIALISED = "application/x-java-serialized-object"
SOME_UUID = uuid.UUID("0f8fad5b-d9cb-469f-a165-70867728950e")

# Each is (Java, AMQP).
ONE_TO_ONE = {
    "true": (True, True),
    "false": (False, False),
    "byte": (Byte(-128), byte(-128)),
    "short": (Short(-32768), short(-32768)),
    "int": (Integer(-(2**31)), int32(-(2**31))),
    "small_int": (Integer(1), int32(1)),
    "long": (Long(2**63 - 1), 2**63 - 1),
    "small_long": (Long(-1), -1),
    "float": (Float(1.5), float32(1.5)),
    "double": (Double(0.1), 0.1),
    "infinity": (Double(float("inf")), float("inf")),
    "string": ("ä\0🙂", "ä\0🙂"),
    "empty": ("", ""),
    "long_string": ("é" * 40_000, "é" * 40_000),
    "null": (None, None),
}
IN_BODIES = {**ONE_TO_ONE, "char": (Character("€"), char("€")), "binary": (b"\x00\xff", b"\x00\xff")}
WIDENED = {
    "ubyte": (Short(255), ubyte(255)),
    "small_ubyte": (Short(1), ubyte(1)),
    "ushort": (Integer(65535), ushort(65535)),
    "uint": (Long(2**32 - 1), uint(2**32 - 1)),
    "zero_uint": (Long(0), uint(0)),
    "ulong": (Long(2**63 - 1), ulong(2**63 - 1)),
    "huge_ulong": (str(2**63), ulong(2**63)),
    "timestamp": (Long(1_700_000_000_123), timestamp(1_700_000_000_123)),
    "symbol": ("name", symbol("name")),
    "uuid": (str(SOME_UUID), SOME_UUID),
    "astral_char": ("🙂", char("🙂")),
    # 1.5 in each width: coefficient 15, exponent -1, in IEEE 754's binary integer form.
    "decimal32": ("1.5", decimal32((101 - 1) << 23 | 15)),
    "decimal64": ("1.5", decimal64((398 - 1) << 53 | 15)),
    "decimal128": ("1.5", decimal128(((6176 - 1) << 113 | 15).to_bytes(16, "big"))),
}
NESTED = {
    "map": ({"a": Integer(1), "b": {"c": "d"}}, {"a": int32(1), "b": {"c": "d"}}),
    "list": ([Long(1), ["x"], {}], [1, ["x"], {}]),
}


def java(table):
    return {name: pair[0] for name, pair in table.items()}


def amqp(table):
    return {name: pair[1] for name, pair in table.items()}


def serialised_string(text):
    """As the ActiveMQ client writes it, with a reset marker at the end."""
    return b"\xac\xed\x00\x05\x74" + len(text).to_bytes(2, "big") + text.encode() + b"\x79"


INCOMPRESSIBLE = random.Random(1).randbytes(3000).hex()
# Each is (JMS class, JMS body, AMQP body).
BODIES = [
    ("TextMessage", "plain", value("plain")),
    ("TextMessage", "ä ö \0 € 🙂", value("ä ö \0 € 🙂")),
    ("TextMessage", "", value("")),
    ("TextMessage", None, value(None)),
    ("TextMessage", "🙂é" * 20_000, value("🙂é" * 20_000)),
    ("BytesMessage", bytes(range(256)), data(bytes(range(256)))),
    ("BytesMessage", b"", data(b"")),
    ("MapMessage", java(IN_BODIES), value(amqp(IN_BODIES))),
    ("MapMessage", java(NESTED), value(amqp(NESTED))),
    ("MapMessage", {}, value({})),
    ("StreamMessage", list(java(IN_BODIES).values()), sequence(list(amqp(IN_BODIES).values()))),
    ("StreamMessage", [], sequence([])),
    ("ObjectMessage", "hi", data(serialised_string("hi"))),
    ("ObjectMessage", INCOMPRESSIBLE, data(serialised_string(INCOMPRESSIBLE))),
]


def assert_arrive_as(native, session, queue, rows):
    """Each row is (AMQP message, JMS class, JMS body)."""
    native.send(queue, *(message for message, _, _ in rows))
    consumer = session.consumer(queue)
    for message, kind, body in rows:
        received = consumer.receive()
        assert (received.kind, received.body) == (kind, body), repr(message)[:200]


@on_faithful_brokers
@pytest.mark.parametrize("options", ["", "?jms.useCompression=true"], ids=["plain", "compressed"])
def test_each_class_has_its_body_and_annotation(each_jms, gateway, native, queue, options):
    session = each_jms.session(gateway.url + options)
    for kind, body, _ in BODIES:
        session.send(queue, body, {"k": "v"}, kind=kind)
    receiver = native.queue_receiver(queue)
    for kind, _, sections in BODIES:
        received = receiver.receive()
        assert typed(received.body) == typed(sections), kind
        assert typed(received.annotations[MESSAGE_TYPE]) == typed(byte(TYPE_CODES[kind]))
        assert received.properties == {"k": "v"}
        assert (received.content_type == SERIALISED) == (kind == "ObjectMessage")


@on_faithful_brokers
def test_plain_message_has_a_body_only_where_the_broker_needs_one(jms, gateway, native, queue):
    jms.session(gateway.url).send(queue, kind="Message")
    received = native.receive(queue)
    assert received.body == (value(None) if native.broker.name == "rabbitmq" else [])
    assert typed(received.annotations[MESSAGE_TYPE]) == typed(byte(0))


@on_faithful_brokers
def test_annotation_decides_the_class(each_jms, gateway, native, queue):
    rows = [
        *BODIES,
        ("Message", None, value(None)),
        ("TextMessage", "as data", data(b"as data")),
        ("BytesMessage", b"\x01", value(b"\x01")),
        ("StreamMessage", ["a"], value(["a"])),
    ]
    annotated = [
        (AmqpMessage(sections, annotations={MESSAGE_TYPE: byte(TYPE_CODES[kind])}), kind, body)
        for kind, body, sections in rows
    ]
    assert_arrive_as(native, each_jms.session(gateway.url), queue, annotated)


@on_faithful_brokers
def test_body_decides_without_an_annotation(each_jms, gateway, native, queue):
    rows = [
        (AmqpMessage(value("ä ö")), "TextMessage", "ä ö"),
        (AmqpMessage(value({"b": b"\x01"})), "MapMessage", {"b": b"\x01"}),
        (AmqpMessage(value(None)), "ObjectMessage", None),
        (AmqpMessage(value(b"\x01\x02")), "BytesMessage", b"\x01\x02"),
        (AmqpMessage(data(b"\x01"), content_type="x/y"), "BytesMessage", b"\x01"),
        (AmqpMessage(data(b"text"), content_type="text/plain"), "BytesMessage", b"text"),
        (AmqpMessage(data(b"{}"), content_type="application/json"), "BytesMessage", b"{}"),
        (AmqpMessage(data(b"\xac\xed"), content_type=SERIALISED), "BytesMessage", b"\xac\xed"),
        (AmqpMessage(data(b"ab", b"", b"cd")), "BytesMessage", b"abcd"),
        (AmqpMessage(sequence(["a", int32(1)])), "StreamMessage", ["a", Integer(1)]),
        (AmqpMessage(sequence(["a"], ["b"])), "StreamMessage", ["a", "b"]),
        (AmqpMessage(value(["a", True])), "StreamMessage", ["a", True]),
        (AmqpMessage(value(Array(UNDESCRIBED, Data.INT, 1, 2))), "StreamMessage", [Integer(1), Integer(2)]),
    ]
    assert_arrive_as(native, each_jms.session(gateway.url), queue, rows)


@on_one_broker
def test_lone_surrogate_is_replaced_since_utf8_cannot_hold_it(each_jms, gateway, native, queue):
    each_jms.session(gateway.url).send(queue, "half of a pair: \ud83d.")
    assert native.receive(queue).content == "half of a pair: \ufffd."


@on_one_broker
def test_no_body_section_is_a_plain_message(jms, gateway, native, queue):
    assert_arrive_as(native, jms.session(gateway.url), queue, [(AmqpMessage(subject="s"), "Message", None)])


@on_faithful_brokers
def test_body_decides_when_it_cannot_be_what_the_annotation_claims(jms, gateway, native, queue):
    rows = [
        (AmqpMessage(value("text"), annotations={MESSAGE_TYPE: byte(2)}), "TextMessage", "text"),
        (AmqpMessage(value({"a": "b"}), annotations={MESSAGE_TYPE: byte(5)}), "MapMessage", {"a": "b"}),
        (AmqpMessage(data(b"\xc3\x28"), annotations={MESSAGE_TYPE: byte(5)}), "BytesMessage", b"\xc3\x28"),
        (AmqpMessage(value("text"), annotations={MESSAGE_TYPE: byte(0)}), "TextMessage", "text"),
        (AmqpMessage(value("text"), annotations={MESSAGE_TYPE: byte(99)}), "TextMessage", "text"),
    ]
    assert_arrive_as(native, jms.session(gateway.url), queue, rows)


@on_faithful_brokers
def test_single_value_is_wrapped_as_its_java_type(each_jms, gateway, native, queue):
    singles = [pair for pair in {**IN_BODIES, **WIDENED}.values() if type(pair[1]) not in (str, bytes)]
    rows = [(AmqpMessage(value(sent)), "ObjectMessage", wrapped) for wrapped, sent in singles]
    assert_arrive_as(native, each_jms.session(gateway.url), queue, rows)


@on_faithful_brokers
def test_other_amqp_types_widen_in_maps_and_streams(each_jms, gateway, native, queue):
    rows = [
        (AmqpMessage(value(amqp(WIDENED))), "MapMessage", java(WIDENED)),
        (AmqpMessage(sequence(list(amqp(WIDENED).values()))), "StreamMessage", list(java(WIDENED).values())),
    ]
    assert_arrive_as(native, each_jms.session(gateway.url), queue, rows)


@on_faithful_brokers
def test_jms_properties_keep_their_names_and_types(each_jms, gateway, native, queue):
    table = {**ONE_TO_ONE, "sentry-trace": ("t", "t"), "a.b": ("c", "c")}
    each_jms.session(gateway.url).send(queue, "x", java(table))
    assert typed(native.receive(queue).properties) == typed(amqp(table))


@on_faithful_brokers
def test_amqp_properties_keep_their_values(each_jms, gateway, native, queue):
    table = {**ONE_TO_ONE, **WIDENED, "binary": (b"TE", b"TE"), "sentry-trace": ("t", "t"), "a.b": ("c", "c")}
    native.send(queue, AmqpMessage(value("x"), amqp(table)))
    properties = each_jms.session(gateway.url).consumer(queue).receive().properties
    assert {name: item for name, item in properties.items() if not name.startswith("JMS")} == java(table)


def test_each_class_passes_between_jms_clients_of_both_generations(clients, gateway, queue):
    rows = [(kind, body) for kind, body, _ in BODIES] + [("Message", None), ("ObjectMessage", None)]
    for sender, receiver in ("56", "65"):
        session = clients(sender).session(gateway.url)
        consumer = clients(receiver).session(gateway.url).consumer(queue)
        for kind, body in rows:
            session.send(queue, body, kind=kind)
            received = consumer.receive()
            assert (received.kind, received.body) == (kind, body)
        consumer.close()


@on_one_broker
def test_large_message_survives_small_tcp_reads(jms, start_gateway, start_proxy, amqp_broker, queue):
    gateway = start_gateway(start_proxy(amqp_broker.ports["amqp"], piece=509).url("amqp"))
    session = jms.session(start_proxy(gateway.port, piece=499).url("tcp"))
    body = random.Random(2).randbytes(1 << 20)
    session.send(queue, body)
    assert session.consumer(queue).receive().body == body


def test_message_of_many_frames_passes(jms, gateway, queue):
    session = jms.session(gateway.url)
    body = random.Random(3).randbytes(3 << 20)
    session.send(queue, body)
    assert session.consumer(queue).receive().body == body


@on_faithful_brokers
def test_stream_may_hold_more_values_than_protons_codec(jms, gateway, queue):
    session = jms.session(gateway.url)
    body = [True, False] * 35_000
    session.send(queue, body)
    assert session.consumer(queue).receive().body == body
