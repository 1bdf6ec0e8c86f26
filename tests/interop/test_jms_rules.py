"""Rules and the presets in mappings/, with the readers that each preset is for."""

import json

import pika
import pytest
from proton import int32

from harness.amqp_message import DATA, AmqpMessage, data, typed, value
from harness.broker import unique
from harness.driver import Byte, Double, Integer, Long
from harness.marks import on, on_faithful_brokers, on_one_broker
from harness.paths import ROOT
from harness.process import wait_until

PRICES = {
    "match": {"destination": "queue://prices.>"},
    "dedup": {"window": "5m", "content": True},
    "properties": {"rename": {"tenantId": "tenant-id"}, "drop": ["debug"], "set": {"origin": "erp"}},
    "body": {"map": "json"},
}


@pytest.fixture
def session_with(jms, amqp_broker, start_gateway):
    """session_with(rule...) gives a session on a gateway with these rules."""
    return lambda *rules: jms.session(start_gateway(amqp_broker.amqp_url, rules=rules).url)


@pytest.fixture
def preset_session(jms, amqp_broker, start_gateway):
    def start(name):
        options = ["--mappings", ROOT / "mappings" / "presets" / f"{name}.json"]
        return jms.session(start_gateway(amqp_broker.amqp_url, options=options).url)

    return start


@on_faithful_brokers
def test_rule_shapes_what_jms_sends(session_with, native):
    session, prices = session_with(PRICES), unique("prices.eu")
    for price in (9.5, 9.5, 10.5):
        session.send(
            prices, {"sku": "a", "count": Integer(2), "price": Double(price)}, {"tenantId": "t", "debug": True}
        )
    receiver = native.queue_receiver(prices)
    first, second = receiver.receive(), receiver.receive()
    assert (first.body[0][0], first.content_type) == (DATA, "application/json")
    assert typed(json.loads(first.content)) == typed({"sku": "a", "count": 2, "price": 9.5})
    assert first.properties == {"tenant-id": "t", "origin": "erp"}
    assert json.loads(second.content)["price"] == 10.5


@on_faithful_brokers
def test_rule_applies_in_reverse_where_it_has_an_inverse(session_with, native):
    prices = unique("prices.eu")
    body = data(b'{"count": 2, "price": 9.5, "sku": "a"}')
    native.send(prices, AmqpMessage(body, {"tenant-id": "t", "debug": True}, content_type="application/json"))
    got = session_with(PRICES).consumer(prices).receive()
    assert (got.kind, got.body) == ("MapMessage", {"count": Long(2), "price": Double(9.5), "sku": "a"})
    properties = {name: item for name, item in got.properties.items() if not name.startswith("JMS")}
    assert len(properties.pop("InheritedDeduplicationId")) == 64  # the rule turns on content hashes
    assert properties == {"tenantId": "t", "debug": True}


@on_one_broker
def test_rule_leaves_other_destinations_alone(session_with, native, queue):
    session_with(PRICES).send(queue, {"count": Integer(2)}, {"tenantId": "t", "debug": True})
    got = native.receive(queue)
    assert typed(got.body) == typed(value({"count": int32(2)}))
    assert got.properties == {"tenantId": "t", "debug": True}


@on_one_broker
def test_later_rule_overrides_an_earlier_one(session_with, native, queue):
    session = session_with({"properties": {"set": {"a": "1", "b": "1"}}}, {"properties": {"set": {"b": "2"}}})
    session.send(queue, "x")
    assert native.receive(queue).properties == {"a": "1", "b": "2"}


@on_faithful_brokers
def test_text_as_a_data_section(session_with, native, queue):
    session = session_with({"body": {"text": "data"}})
    for _ in range(2):
        session.send(queue, '{"a":1}')
    got = native.receive(queue)
    assert (got.body, got.content_type) == (data(b'{"a":1}'), "text/plain; charset=utf-8")
    assert session.consumer(queue).receive().body == '{"a":1}'


@on_one_broker
def test_reload_applies_good_rules_and_keeps_them_past_a_bad_file(jms, amqp_broker, start_gateway, native, queue):
    gateway = start_gateway(amqp_broker.amqp_url, rules=[{"properties": {"set": {"edition": "first"}}}])
    session, receiver = jms.session(gateway.url), native.queue_receiver(queue)

    def edition():
        session.send(queue, "x")
        return receiver.receive().properties["edition"]

    assert edition() == "first"
    gateway.write_rules([{"properties": {"set": {"edition": "second"}}}])
    gateway.reload()
    wait_until(lambda: edition() == "second", "the new rules", 5)
    gateway.write_rules([{"propertys": {}}])
    gateway.reload()
    gateway.wait_for_log("propertys")
    assert edition() == "second"


@on_faithful_brokers
def test_plain_json_preset(preset_session, native, queue):
    session = preset_session("plain-json")
    for body in ({"id": Integer(7)}, ["a", Long(1)], "grüß"):
        session.send(queue, body)
    receiver = native.queue_receiver(queue)
    received = [receiver.receive() for _ in range(3)]
    receiver.close()
    assert [message.content_type for message in received] == [*["application/json"] * 2, "text/plain; charset=utf-8"]
    assert [json.loads(message.content) for message in received[:2]] == [{"id": 7}, ["a", 1]]
    assert received[2].body == data("grüß".encode())

    native.send(queue, *(AmqpMessage(message.body, content_type=message.content_type) for message in received))
    assert session.consumer(queue).bodies(3) == [{"id": Long(7)}, ["a", Long(1)], "grüß"]


@on_faithful_brokers
def test_qpid_jms_preset(preset_session, clients, amqp_broker, queue):
    amqp_broker.ensure_queue(queue)
    ours = (preset_session("qpid-jms"), queue)
    theirs = (clients("qpid").session(amqp_broker.amqp_url), amqp_broker.queue_address(queue))
    bodies = ["ä🙂", b"\x00\xff", {"n": Byte(1), "b": b"\x01"}, ["a", Integer(1)], Long(7)]
    for (sender, target), (receiver, source) in ((ours, theirs), (theirs, ours)):
        consumer = receiver.consumer(source)
        for body in bodies:
            properties = {"n": Integer(1), "JMSXGroupSeq": Integer(2)}
            sent = sender.send(target, body, properties, priority=6, ttl=100_000, correlation_id="c", type="t")
            got = consumer.receive()
            assert (got.body, got.properties["n"], got.group_seq) == (body, Integer(1), Integer(2))
            assert (got.message_id, got.correlation_id, got.type) == (sent.getJMSMessageID(), "c", "t")
            assert (got.persistent, got.priority, got.expiration) == (True, 6, sent.getJMSExpiration())
        consumer.close()


@on("rabbitmq")
def test_rabbitmq_0_9_1_preset(preset_session, amqp_broker, queue):
    session = preset_session("rabbitmq-0-9-1")
    session.send(queue, "grüß", {"tenant": "t"}, type="order.created", correlation_id="c", reply_to="replies")
    session.send(queue, {"id": Integer(7)})
    with amqp_broker.channel() as channel:
        _, text, body = channel.basic_get(queue, auto_ack=True)
        assert (body.decode(), text.content_type) == ("grüß", "text/plain; charset=utf-8")
        assert (text.type, text.correlation_id, text.reply_to) == ("order.created", "c", "replies")
        assert text.headers["tenant"] == "t"
        assert json.loads(channel.basic_get(queue, auto_ack=True)[2]) == {"id": 7}

        properties = pika.BasicProperties("application/json", type="order.paid", reply_to="replies", headers={"k": "v"})
        channel.basic_publish("", queue, b'{"id": 8}', properties)
    got = session.consumer(queue).receive()
    assert (got.body, got.type, got.properties["k"]) == ({"id": Long(8)}, "order.paid", "v")
    assert got.reply_to == "queue://replies"
