"""Headers and ids, in both directions."""

import time
import uuid

from proton import Delivery, byte, timestamp, ubyte, uint, ulong

from harness.amqp_message import AmqpMessage, typed, value
from harness.broker import USER, unique
from harness.driver import Integer
from harness.marks import on, on_faithful_brokers

SOME_UUID = uuid.UUID("0f8fad5b-d9cb-469f-a165-70867728950e")
# Each is (AMQP id, JMSMessageID, JMSCorrelationID).
IDS = [
    (ulong(42), "ID:AMQP_ULONG:42", "ID:AMQP_ULONG:42"),
    (SOME_UUID, f"ID:AMQP_UUID:{SOME_UUID}", f"ID:AMQP_UUID:{SOME_UUID}"),
    (b"\xc3\x28", "ID:AMQP_BINARY:C328", "ID:AMQP_BINARY:C328"),
    ("r1", "ID:AMQP_NO_PREFIX:r1", "r1"),
    ("ID:host-1", "ID:host-1", "ID:host-1"),
    ("ID:AMQP_ULONG:7", "ID:AMQP_STRING:ID:AMQP_ULONG:7", "ID:AMQP_STRING:ID:AMQP_ULONG:7"),
]


def now():
    return int(time.time() * 1000)


@on_faithful_brokers
def test_jms_headers_reach_their_amqp_fields(each_jms, gateway, native, queue):
    replies = unique()
    sent = each_jms.session(gateway.url).send(
        queue,
        "x",
        {"JMSXGroupID": "g", "JMSXGroupSeq": Integer(3)},
        priority=2,
        ttl=100_000,
        correlation_id="abc",
        reply_to=replies,
        type="order",
    )
    got = native.receive(queue)
    assert (got.message_id, got.correlation_id, got.subject) == (sent.getJMSMessageID(), "abc", "order")
    assert (got.to, got.reply_to) == (native.broker.queue_address(queue), native.broker.queue_address(replies))
    assert typed([got.annotations["x-opt-jms-dest"], got.annotations["x-opt-jms-reply-to"]]) == typed([byte(0)] * 2)
    assert typed([got.durable, got.priority]) == typed([True, ubyte(2)])
    assert typed(got.creation_time) == typed(timestamp(sent.getJMSTimestamp()))
    assert typed(got.absolute_expiry_time) == typed(timestamp(sent.getJMSExpiration()))
    assert isinstance(got.ttl, uint) and 80_000 < got.ttl <= 100_000
    assert typed([got.group_id, got.group_sequence]) == typed(["g", uint(3)])
    assert got.properties == {}


@on_faithful_brokers
def test_absent_jms_headers_stay_absent(jms, gateway, native, queue):
    jms.session(gateway.url).send(queue, "x", persistent=False)
    got = native.receive(queue)
    assert not got.durable
    assert got.priority == 4  # written out, since a RabbitMQ priority queue ranks an omitted one last
    absent = (got.ttl, got.absolute_expiry_time, got.correlation_id, got.reply_to, got.subject, got.group_id)
    assert absent == (None,) * 6
    assert "x-opt-jms-reply-to" not in got.annotations


@on_faithful_brokers
def test_amqp_fields_reach_their_jms_headers(each_jms, gateway, native, queue):
    replies, created, expiry = unique(), now() - 1000, now() + 100_000
    message = AmqpMessage(
        value("x"),
        durable=True,
        priority=2,
        message_id="ID:m1",
        correlation_id="abc",
        user_id=USER.encode(),
        subject="order",
        reply_to=native.broker.queue_address(replies),
        creation_time=created,
        absolute_expiry_time=expiry,
        group_id="g",
        group_sequence=3,
    )
    native.send(queue, message)
    got = each_jms.session(gateway.url).consumer(queue).receive()
    assert (got.message_id, got.correlation_id, got.type) == ("ID:m1", "abc", "order")
    assert (got.destination, got.reply_to) == (f"queue://{queue}", f"queue://{replies}")
    assert (got.persistent, got.priority, got.timestamp, got.expiration) == (True, 2, created, expiry)
    assert (got.group_id, got.group_seq, got.user_id) == ("g", Integer(3), USER)
    assert (got.redelivered, got.delivery_count) == (False, Integer(1))


@on_faithful_brokers
def test_message_of_a_body_alone_gets_the_defaults(each_jms, gateway, native, queue):
    native.send(queue, AmqpMessage(value("a")), AmqpMessage(value("b")))
    consumer = each_jms.session(gateway.url).consumer(queue)
    first, second = consumer.receive(), consumer.receive()
    assert (first.persistent, first.priority, first.timestamp, first.expiration) == (False, 4, 0, 0)
    assert (first.correlation_id, first.reply_to, first.type, first.user_id) == (None,) * 4
    assert first.message_id.startswith("ID:") and first.message_id != second.message_id


def test_headers_pass_between_jms_clients(each_jms, gateway, queue):
    session = each_jms.session(gateway.url)
    sent = session.send(queue, "x", {"JMSXGroupID": "g"}, priority=7, ttl=100_000, correlation_id="c", type="t")
    got = session.consumer(queue).receive()
    assert (got.message_id, got.correlation_id, got.type) == (sent.getJMSMessageID(), "c", "t")
    assert (got.persistent, got.priority, got.group_id) == (True, 7, "g")
    assert (got.timestamp, got.expiration) == (sent.getJMSTimestamp(), sent.getJMSExpiration())


@on_faithful_brokers
def test_priority_above_nine_reads_as_nine(jms, gateway, native, queue):
    native.send(queue, AmqpMessage(value("x"), priority=100))
    assert jms.session(gateway.url).consumer(queue).receive().priority == 9


@on_faithful_brokers
def test_ttl_alone_gives_an_expiration(jms, gateway, native, queue):
    before = now()
    native.send(queue, AmqpMessage(value("x"), ttl=100_000))
    assert before + 100_000 <= jms.session(gateway.url).consumer(queue).receive().expiration <= now() + 100_000


@on_faithful_brokers
def test_amqp_ids_take_the_qpid_jms_forms(each_jms, gateway, native, queue):
    native.send(queue, *(AmqpMessage(value("x"), message_id=given, correlation_id=given) for given, _, _ in IDS))
    consumer = each_jms.session(gateway.url).consumer(queue)
    for _, message_id, correlation_id in IDS:
        got = consumer.receive()
        assert (got.message_id, got.correlation_id) == (message_id, correlation_id)


@on_faithful_brokers
def test_reply_correlates_in_the_requesters_own_type(each_jms, gateway, native, queue):
    replies = unique()
    receiver = native.queue_receiver(replies)
    session = each_jms.session(gateway.url)
    consumer = session.consumer(queue)
    for given, _, _ in IDS:
        native.send(queue, AmqpMessage(value("?"), message_id=given, reply_to=native.broker.queue_address(replies)))
        request = consumer.receive()
        session.send(request.java.getJMSReplyTo(), "!", correlation_id=request.message_id, anonymous=True)
        assert typed(receiver.receive().correlation_id) == typed(given)


@on_faithful_brokers
def test_reused_amqp_message_id_is_delivered_each_time(each_jms, gateway, native, queue):
    native.send(queue, *(AmqpMessage(value(text), message_id="ID:host-1-2-1:1:1:1:1") for text in "abc"))
    assert each_jms.session(f"failover:({gateway.url})").consumer(queue).bodies(3) == ["a", "b", "c"]


def test_reply_to_keeps_its_name_and_kind(jms, gateway, queue):
    session = jms.session(gateway.url)
    consumer = session.consumer(queue)
    named = [session.destination(name) for name in ("queue://replies.a b", "topic://replies.b")]
    for reply_to in (*named, session.java.createTemporaryQueue(), session.java.createTemporaryTopic()):
        session.send(queue, "x", reply_to=reply_to)
        assert consumer.receive().reply_to == jms.driver.static("Messages", "name", reply_to)


@on_faithful_brokers
def test_topic_as_reply_to_is_an_address_that_works(jms, gateway, native, queue):
    topic = unique("t")
    subscriber = native.topic_receiver(topic)
    jms.session(gateway.url).send(queue, "?", reply_to=f"topic://{topic}")
    request = native.receive(queue)
    assert typed(request.annotations["x-opt-jms-reply-to"]) == typed(byte(1))
    native.sender(request.reply_to, capability="topic").send(AmqpMessage(value("!")))
    assert subscriber.receive().content == "!"


@on_faithful_brokers
def test_user_id_is_never_one_that_the_client_made_up(each_jms, gateway, native, queue):
    session = each_jms.session(gateway.url)
    message = session.message("x", {"JMSXUserID": "director"})
    message.setUserID("director")
    session.send(queue, message)
    got = native.receive(queue)
    assert got.user_id in (None, USER.encode())
    assert "director" not in got.properties.values()


@on("artemis")
def test_delivery_count_reaches_jms(each_jms, gateway, native, queue):
    native.send(queue, AmqpMessage(value("x"), durable=True))
    for _ in range(2):
        receiver = native.queue_receiver(queue)
        receiver.receive(accept=False)
        receiver.delivery.local.failed = True
        receiver.settle(Delivery.MODIFIED)
        receiver.close()
    got = each_jms.session(gateway.url).consumer(queue).receive()
    assert (got.redelivered, got.delivery_count) == (True, Integer(3))


@on("rabbitmq")
def test_message_that_is_not_first_acquired_is_redelivered(jms, gateway, native, queue):
    native.send(queue, AmqpMessage(value("x")))
    receiver = native.queue_receiver(queue)
    receiver.receive(accept=False)
    receiver.close()
    got = jms.session(gateway.url).consumer(queue).receive()
    assert (got.redelivered, got.delivery_count) == (True, Integer(2))
