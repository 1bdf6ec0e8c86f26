"""AMQP senders on an OpenWire broker, with a stock JMS consumer at the other end."""

import random
import time

import pytest
from proton import Delivery, byte, int32, timestamp

from harness.amqp_manual import ManualClient, refusal, start, text
from harness.amqp_message import AmqpMessage, data, sequence, value
from harness.broker import LIMITED_PASSWORD, LIMITED_USER
from harness.driver import Integer, Long
from harness.marks import on_one_activemq


def user_properties(message):
    return {name: item for name, item in message.properties.items() if name != "JMSXDeliveryCount"}


def test_bodies_become_jms_classes_and_gain_no_properties(amqp, direct, queue):
    expected = [
        (value("ä 🙂"), "TextMessage", "ä 🙂"),
        (data(b"\x01\x02"), "BytesMessage", b"\x01\x02"),
        (value({"n": int32(1)}), "MapMessage", {"n": Integer(1)}),
        (sequence(["a", 2]), "StreamMessage", ["a", Long(2)]),
        ([], "Message", None),
    ]
    sender, consumer = amqp.sender(queue), direct.consumer(queue)
    for body, kind, content in expected:
        sender.send(AmqpMessage(body, {"k": "v"}))
        got = consumer.receive()
        assert (got.kind, got.body, user_properties(got), got.persistent) == (kind, content, {"k": "v"}, False)
        assert got.message_id.startswith("ID:")


@on_one_activemq
def test_headers_reach_jms(amqp, direct, queue):
    fields = {"message_id": "m", "correlation_id": "c", "subject": "s", "reply_to": "topic://r", "group_id": "g"}
    amqp.sender(queue).send(text("x", durable=True, priority=7, creation_time=5, delivery_count=3, **fields))
    got = direct.consumer(queue).receive()
    assert (got.message_id, got.correlation_id, got.type, got.group_id) == ("ID:AMQP_NO_PREFIX:m", "c", "s", "g")
    assert (got.persistent, got.priority, got.timestamp, got.reply_to) == (True, 7, 5, "topic://r")
    assert not got.redelivered


@on_one_activemq
def test_user_id_is_never_a_made_up_one(amqp, direct, queue):
    sender, consumer = amqp.sender(queue), direct.consumer(queue)
    for claimed, seen in ((b"app", "app"), (b"admin", None)):
        sender.send(text("x", user_id=claimed))
        assert consumer.receive().user_id == seen


@on_one_activemq
def test_pipelined_sends_keep_their_order_past_the_credit_window(amqp, direct, queue):
    sender = amqp.sender(queue)
    deliveries = [start(sender, text(str(number), message_id="same")) for number in range(2500)]
    sender.wait(lambda: deliveries[-1].settled)
    assert {delivery.remote_state for delivery in deliveries} == {Delivery.ACCEPTED}
    assert amqp.receiver(queue).receive().content == "0"
    assert [int(arrival.message.content) for arrival in amqp.inbox(queue).fetch(2499)] == list(range(1, 2500))


@on_one_activemq
def test_presettled_sends_are_stored_before_the_close_is_answered(amqp_gateway, direct, queue):
    with ManualClient(amqp_gateway.url) as client:
        sender = client.sender(queue)
        sender.wait(lambda: sender.link.credit)
        for number in range(100):
            start(sender, text(str(number)), settled=True)
    assert direct.consumer(queue).bodies(100) == [str(number) for number in range(100)]


@on_one_activemq
def test_credit_follows_the_brokers_answers(openwire_broker, start_proxy, start_gateway, queue):
    proxy = start_proxy(openwire_broker.ports["tcp"])
    with ManualClient(start_gateway(proxy.url("tcp")).url) as client:
        sender = client.sender(queue)
        proxy.hold_replies()
        deliveries = [start(sender, text("x")) for _ in range(256 + 200)]
        client.idle(0.5)
        assert (sender.link.queued, any(delivery.settled for delivery in deliveries)) == (200, False)
        proxy.release()
        sender.wait(lambda: deliveries[-1].settled)


def test_anonymous_sender_reaches_queues_topics_and_composites(amqp, direct, queue):
    queued, subscriber = direct.consumer(queue), direct.consumer(f"topic://{queue}")
    sender = amqp.sender(None)
    for address in (queue, f"topic://{queue}", f"queue://{queue},topic://{queue}"):
        sender.send(text(address, to=address))
    sender.send(text("annotated", to=queue, annotations={"x-opt-jms-dest": byte(1)}))
    amqp.sender(queue, capability="topic").send(text("capable"))
    assert queued.bodies(2) == [queue, f"queue://{queue},topic://{queue}"]
    assert subscriber.bodies(4) == [f"topic://{queue}", f"queue://{queue},topic://{queue}", "annotated", "capable"]


@on_one_activemq
@pytest.mark.parametrize("how", ["named", "anonymous", "transacted"])
def test_each_leg_of_a_composite_has_its_own_rules_and_window(openwire_broker, start_gateway, direct, queue, how):
    first, second, third = (f"{queue}.{leg}" for leg in "abc")
    rules = [{"match": {"destination": f"queue://{second}"}, "properties": {"rename": {"tenantId": "tenant"}}}]
    address, large = f"{first}, {second},{third},{second}", "x" * 1_500_000
    with ManualClient(start_gateway(openwire_broker.openwire_url, rules=rules).url) as client:
        client.sender(first).send(text("alone", properties={"MessageDeduplicationId": "A"}))
        sender, coordinator = client.sender(None if how == "anonymous" else address), client.coordinator()
        transaction = coordinator.declare()
        for content, properties in ((large, {"MessageDeduplicationId": "A", "tenant": "t"}), ("last", {"n": "1"})):
            message = text(content, to=address, properties=properties)
            delivery = start(sender, message, transaction if how == "transacted" else None)
        sender.wait(lambda: delivery.settled)
        assert coordinator.discharge(transaction) is None
    assert direct.consumer(first).bodies(2) == ["alone", "last"]
    for leg, name in ((second, "tenantId"), (third, "tenant")):
        consumer = direct.consumer(leg)
        message = consumer.receive()
        assert (message.body == large, message.properties[name], consumer.receive().body) == (True, "t", "last")
        assert consumer.poll(0.05) is None


@on_one_activemq
def test_composite_target_needs_the_right_to_each_leg(amqp_gateway, queue):
    with ManualClient(amqp_gateway.url, LIMITED_USER, LIMITED_PASSWORD) as client:
        assert refusal(lambda: client.sender(f"{queue},denied.{queue}")).name == "amqp:unauthorized-access"


@on_one_activemq
def test_anonymous_sender_may_use_more_destinations_than_stay_registered(amqp, direct, queue):
    subscriber, sender = direct.consumer(f"topic://{queue}.0"), amqp.sender(None)
    for number in [*range(300), 0]:
        sender.send(text("x", to=f"topic://{queue}.{number}"))
    assert subscriber.bodies(2) == ["x", "x"]


@on_one_activemq
def test_bad_messages_cost_only_their_delivery(amqp, direct, queue):
    sender = amqp.sender(None)
    bad = [
        (b"\x00\x53\x77\xa1\x09cut", "amqp:decode-error"),
        (text("no address"), "amqp:not-found"),
        (text("x", to="queue://"), "amqp:not-found"),
        (text("x", to="a, ,b"), "amqp:not-found"),
        (text("x", to="temp-queue://ID:nobody:1"), "amqp:not-found"),
        (text("x", to=queue, annotations={"x-opt-delivery-delay": "soon"}), "amqp:decode-error"),
    ]
    for message, condition in bad:
        delivery = sender.transfer(message)
        assert (delivery.remote_state, delivery.remote.condition.name) == (Delivery.REJECTED, condition), message
    sender.send(text("good", to=queue, reply_to="?"))
    assert direct.consumer(queue).receive().body == "good"


@on_one_activemq
@pytest.mark.parametrize("address", ["queue://", " padded", "a,,b", "x" * 1025, "q?consumer.exclusive=true"], ids=len)
def test_bad_address_costs_only_its_link(amqp, queue, address):
    assert refusal(lambda: amqp.sender(address)).name in ("amqp:not-found", "amqp:not-implemented")
    amqp.sender(queue).send(text("x"))


@on_one_activemq
def test_refused_presettled_send_detaches_the_link(amqp):
    sender = amqp.sender(None)
    start(sender, text("x", to="temp-queue://ID:nobody:1"), settled=True)
    assert refusal(lambda: sender.wait(lambda: False)).name == "amqp:not-found"


def test_large_message_crosses_in_frames_and_an_aborted_one_does_not(amqp, direct, queue):
    body = random.Random(1).randbytes(3_000_000)
    sender = amqp.sender(queue)
    sender.wait(lambda: sender.link.credit)
    aborted = sender.link.delivery("aborted")
    sender.link.stream(AmqpMessage(data(body)).encode()[:100_000])
    amqp.flush()
    aborted.abort()
    for _ in range(2):
        sender.send(AmqpMessage(data(body)))
    receiver = amqp.receiver(queue)
    assert receiver.receive().content == body
    receiver.close()
    consumer = direct.consumer(queue)
    assert consumer.receive().body == body
    assert consumer.poll() is None


@on_one_activemq
def test_message_past_the_size_limit_is_rejected(openwire_broker, start_gateway, direct, queue):
    gateway = start_gateway(openwire_broker.openwire_url, options=["--max-message-size", "100KiB"])
    with ManualClient(gateway.url) as client:
        sender = client.sender(queue)
        assert sender.link.remote_max_message_size == 102400
        assert (
            sender.transfer(AmqpMessage(data(bytes(200_000)))).remote.condition.name
            == "amqp:link:message-size-exceeded"
        )
        sender.send(text("small"))
    assert direct.consumer(queue).receive().body == "small"


def test_scheduled_delivery(amqp, direct, queue):
    sender, began = amqp.sender(queue), time.time()
    scheduled = [
        text("time", annotations={"x-opt-delivery-time": timestamp(int(began * 1000) + 1000)}, durable=True),
        text("delay", annotations={"x-opt-delivery-delay": 1000}, message_id="m"),
        text("property", properties={"AMQ_SCHEDULED_DELAY": 1000}),
    ]
    for message in (*scheduled, text("past", annotations={"x-opt-delivery-time": 5})):
        sender.send(message)
    receiver = amqp.receiver(queue)
    assert receiver.receive().content == "past"
    first = receiver.receive()
    assert time.time() - began > 0.95
    got = {message.content: message for message in (first, receiver.receive(), receiver.receive())}
    assert got["delay"] == scheduled[1]
    assert (got["time"].annotations, got["time"].properties) == (scheduled[0].annotations, {})


@on_one_activemq
def test_rules_and_the_window_apply(openwire_broker, start_gateway, direct, queue):
    rules = [{"match": {"destination": f"queue://{queue}"}, "properties": {"rename": {"tenantId": "tenant-id"}}}]
    with ManualClient(start_gateway(openwire_broker.openwire_url, rules=rules).url) as client:
        sender = client.sender(queue)
        for content, identity in (("first", "a"), ("copy", "a"), ("second", "b")):
            sender.send(text(content, properties={"tenant-id": identity, "MessageDeduplicationId": identity}))
    consumer = direct.consumer(queue)
    got = [consumer.receive() for _ in range(2)]
    assert [(message.body, message.properties["tenantId"]) for message in got] == [("first", "a"), ("second", "b")]
