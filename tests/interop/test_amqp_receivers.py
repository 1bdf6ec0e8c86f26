"""AMQP receivers on an OpenWire broker: credit, outcomes and dead letters, with a stock JMS client opposite."""

import random
import time
from pathlib import Path

import pytest
from proton import Condition, Delivery, int32, ubyte
from proton.reactor import AtMostOnce

from harness.amqp_manual import ManualClient, Setting, contents, counts, refusal, text
from harness.amqp_message import AmqpMessage, data, sequence, typed, value
from harness.broker import LIMITED_PASSWORD, LIMITED_USER
from harness.driver import Integer
from harness.marks import on_one_activemq


def numbers(*bounds):
    return [str(number) for number in range(*bounds)]


def dead_letter(direct, mark):
    consumer = direct.consumer("ActiveMQ.DLQ", f"JMSCorrelationID = '{mark}'")
    message = consumer.receive()
    consumer.close()
    return message


def test_jms_classes_become_amqp_bodies(amqp, direct, queue):
    expected = [
        ("ä 🙂", 5, value("ä 🙂")),
        (b"\x01", 3, data(b"\x01")),
        ({"n": Integer(1)}, 2, value({"n": int32(1)})),
        (["a", Integer(2)], 4, sequence(["a", int32(2)])),
        (None, 0, []),
    ]
    receiver = amqp.receiver(queue)
    for content, kind, body in expected:
        sent = direct.send(queue, content, {"k": Integer(3)}, priority=6, reply_to="topic://r")
        got = receiver.receive()
        assert typed([got.body, got.properties, got.priority]) == typed([body, {"k": int32(3)}, ubyte(6)])
        assert (got.annotations["x-opt-jms-msg-type"], got.durable, got.first_acquirer) == (kind, True, True)
        assert (got.message_id, got.to, got.reply_to) == (sent.getJMSMessageID(), f"queue://{queue}", "topic://r")


@pytest.mark.parametrize("credit", [1, 3, 100])
def test_receiver_takes_from_the_queue_exactly_its_credit(amqp, direct, queue, credit):
    direct.send_numbered(queue, credit + 2, persistent=False)
    inbox = amqp.inbox(queue)
    taken = inbox.fetch(credit)
    taken[0].settle()
    amqp.flush()
    others = direct.consumer(queue)
    assert (contents(taken), others.bodies(2)) == (numbers(credit), numbers(credit, credit + 2))


def test_credit_equal_to_the_default_prefetch_is_honoured(amqp, direct, queue):
    direct.send_numbered(queue, 1001, persistent=False)
    assert contents(amqp.inbox(queue).fetch(1000)) == numbers(1000)


@pytest.mark.parametrize("kind", ["queue", "topic"])
def test_drain_gives_what_there_is_and_leaves_no_credit(amqp, direct, queue, kind):
    address = f"{kind}://{queue}"
    inbox = amqp.inbox(address)
    assert [inbox.drain(5) for _ in range(3)] == [[]] * 3
    direct.send_numbered(address, 5)
    assert contents(inbox.drain(2)) == numbers(2)
    assert contents(inbox.drain(10)) == numbers(2, 5)
    direct.send(address, "later")
    if kind == "queue":
        assert direct.consumer(queue).receive().body == "later"
    else:
        assert contents(inbox.fetch(1)) == ["later"]


def test_released_and_modified_come_again_in_order_with_right_counts(amqp, direct, queue):
    direct.send_numbered(queue, 5)
    inbox = amqp.inbox(queue)
    first = inbox.fetch(4)
    first[3].settle(Delivery.MODIFIED)
    first[2].settle(Delivery.MODIFIED, failed=True)
    first[1].settle()
    first[0].settle(Delivery.RELEASED)
    amqp.flush()
    again = inbox.fetch(4)
    assert (contents(again), counts(again)) == (["0", "2", "3", "4"], [0, 1, 0, 0])
    assert [bool(arrival.message.first_acquirer) for arrival in again] == [False, False, False, True]
    again[1].settle(Delivery.MODIFIED, failed=True)
    amqp.flush()
    assert counts(inbox.fetch(1)) == [2]


def test_detach_counts_only_failed_deliveries(amqp, direct, queue):
    direct.send_numbered(queue, 4)
    inbox = amqp.inbox(queue)
    arrivals = inbox.fetch(4)
    arrivals[0].settle()
    arrivals[1].settle(Delivery.MODIFIED, failed=True)
    arrivals[2].settle(Delivery.RELEASED)
    inbox.close()
    consumer = direct.consumer(queue)
    got = [consumer.receive() for _ in range(3)]
    assert [(message.body, message.redelivered) for message in got] == [("1", True), ("2", False), ("3", False)]


@pytest.mark.parametrize("failed", [False, True])
def test_message_given_back_without_credit_reaches_other_consumers(amqp, direct, queue, failed):
    direct.send(queue, "x")
    inbox = amqp.inbox(queue)
    inbox.fetch(1)[0].settle(Delivery.MODIFIED, failed=failed)
    amqp.flush()
    consumer = direct.consumer(queue)
    got = consumer.receive()
    assert (got.body, got.redelivered) == ("x", failed)
    consumer.close()
    direct.send(queue, "y")
    assert contents(inbox.fetch(1)) == ["y"]


@on_one_activemq
def test_presettled_deliveries_are_consumed(amqp, direct, queue):
    direct.send_numbered(queue, 3)
    inbox = amqp.inbox(queue, AtMostOnce())
    assert all(arrival.delivery.settled for arrival in inbox.fetch(2))
    inbox.close()
    assert direct.consumer(queue).receive().body == "2"


@pytest.mark.parametrize(("kind", "persistent"), [("queue", True), ("queue", False), ("topic", True)])
def test_rejected_message_is_dead_lettered(amqp_gateway, amqp, direct, queue, kind, persistent):
    address = f"{kind}://{queue}"
    inbox = amqp.inbox(address)
    direct.send(address, "before")
    sent = direct.send(address, "bad", {"k": "v"}, persistent=persistent, correlation_id=queue)
    before, bad = sorted(inbox.fetch(2), key=lambda arrival: arrival.message.content == "bad")
    bad.delivery.local.condition = Condition("app:unreadable", "no such order")
    bad.settle(Delivery.REJECTED)
    amqp.flush()
    got = dead_letter(direct, queue)
    assert (got.body, got.properties["k"], got.message_id) == ("bad", "v", sent.getJMSMessageID())
    assert "no such order" in got.properties["dlqDeliveryFailureCause"]
    before.settle(Delivery.RELEASED)
    amqp.flush()
    assert contents(inbox.drain(5)) == ["before"]


@on_one_activemq
def test_undeliverable_here_is_dead_lettered(amqp, direct, queue):
    direct.send(queue, "x", correlation_id=queue)
    amqp.inbox(queue).fetch(1)[0].settle(Delivery.MODIFIED, undeliverable=True)
    amqp.flush()
    assert dead_letter(direct, queue).body == "x"


@on_one_activemq
def test_message_that_cannot_be_dead_lettered_stays(openwire_broker, start_gateway, direct, queue):
    rules = [{"match": {"destination": f"queue://{queue}"}, "queue": {"dead_letter": "denied.letters"}}]
    gateway = start_gateway(openwire_broker.openwire_url, rules=rules)
    direct.send(queue, "x", persistent=False)
    with ManualClient(gateway.url, LIMITED_USER, LIMITED_PASSWORD) as client:
        inbox = client.inbox(queue)
        inbox.fetch(1)[0].settle(Delivery.REJECTED)
        assert "could not be dead-lettered" in refusal(lambda: inbox.wait(lambda: False)).description
        assert direct.consumer(queue).receive().body == "x"


@on_one_activemq
@pytest.mark.parametrize("persistent", [True, False])
def test_untranslatable_message_is_dead_lettered_and_the_next_delivered(amqp, direct, queue, persistent):
    blob = direct.java.createBlobMessage(direct.driver.new("java.net.URL", "file:/no/such/blob"))
    blob.setJMSCorrelationID(queue)
    direct.send(queue, blob, persistent=persistent)
    direct.send(queue, "next", persistent=persistent)
    assert contents(amqp.inbox(queue).fetch(1)) == ["next"]
    got = dead_letter(direct, queue)
    assert "BlobMessage" in got.properties["dlqDeliveryFailureCause"]
    assert got.java.getRemoteBlobUrl() == "file:/no/such/blob"


@on_one_activemq
def test_message_past_the_gateways_limit_is_dead_lettered(openwire_broker, start_gateway, direct, queue):
    gateway = start_gateway(openwire_broker.openwire_url, options=["--max-message-size", "100KiB"])
    direct.send(queue, bytes(500_000), correlation_id=queue)
    direct.send(queue, "next")
    with ManualClient(gateway.url) as client:
        assert contents(client.inbox(queue).fetch(1)) == ["next"]
    assert len(dead_letter(direct, queue).body) == 500_000


@on_one_activemq
def test_message_past_the_links_limit_stays_for_others(amqp, direct, queue):
    direct.send(queue, bytes(5000))
    inbox = amqp.inbox(queue, Setting(lambda link: setattr(link, "max_message_size", 1000)))
    assert refusal(lambda: inbox.fetch(1)).name == "amqp:link:message-size-exceeded"
    assert not direct.consumer(queue).receive().redelivered


@on_one_activemq
def test_message_that_expires_in_the_gateway_is_not_delivered(amqp, queue):
    inbox, sender = amqp.inbox(f"topic://{queue}"), amqp.sender(f"topic://{queue}")
    sender.send(text("short-lived", ttl=200))
    sender.send(text("lasting"))
    time.sleep(0.3)
    assert contents(inbox.fetch(1)) == ["lasting"]


@on_one_activemq
def test_credit_for_more_than_memory_holds_loses_nothing(openwire_broker, start_gateway, direct, queue):
    gateway = start_gateway(openwire_broker.openwire_url, options=["--max-connection-memory", "1MiB"])
    direct.send_numbered(queue, 40, size=100_000)
    with ManualClient(gateway.url) as client:
        inbox = client.inbox(queue)
        inbox.link.flow(1000)
        client.idle()
        got = [inbox.receive() for _ in range(40)]
    assert [(message.content.strip(), message.delivery_count) for message in got] == [(n, None) for n in numbers(40)]


@on_one_activemq
@pytest.mark.parametrize("kind", ["queue", "topic"])
def test_unsettled_batch_larger_than_memory_keeps_every_outcome(openwire_broker, start_gateway, direct, queue, kind):
    rules = [{"queue": {"dead_letter": f"{queue}.dead"}}]
    gateway = start_gateway(openwire_broker.openwire_url, rules=rules, options=["--max-connection-memory", "40MiB"])
    with ManualClient(gateway.url) as client:
        inbox, coordinator = client.inbox(f"{kind}://{queue}"), client.coordinator()
        direct.send_numbered(f"{kind}://{queue}", 30, size=1_000_000, persistent=False)
        *accepted, enlisted, rejected, failed = batch = inbox.fetch(30)
        assert [content.strip() for content in contents(batch)] == numbers(30)
        assert spooled_bytes(gateway) > 10_000_000
        failed.settle(Delivery.MODIFIED, failed=True)
        rejected.settle(Delivery.REJECTED)
        [again] = inbox.fetch(1)
        assert (again.message.content == failed.message.content, counts([again])) == (True, [1])
        assert direct.consumer(f"{queue}.dead").receive().body == rejected.message.content
        transaction = coordinator.declare()
        enlisted.enlist(transaction)
        for arrival in (*accepted, again):
            arrival.settle()
        client.flush()
        assert coordinator.discharge(transaction) is None
        assert spooled_bytes(gateway) == 0
    assert direct.consumer(queue).poll() is None


@on_one_activemq
def test_large_messages_follow_each_other_while_the_client_is_silent(amqp, direct, queue):
    """Each leaves so little to write at its end that the socket's room is no reason to look at the link again."""
    inbox = amqp.inbox(f"topic://{queue}")
    direct.send_numbered(f"topic://{queue}", 7, size=1_100_000)
    inbox.link.flow(7)
    before_a_keep_alive = 6  # which would wake the connection
    assert [inbox.receive(before_a_keep_alive, accept=False).content.strip() for _ in range(7)] == numbers(7)


def spooled_bytes(gateway):
    files = [file for file in Path(f"/proc/{gateway.process.pid}/fd").iterdir() if "deleted" in str(file.resolve())]
    return sum(file.stat().st_blocks * 512 for file in files if "jmsgate-" in file.resolve().name)


@on_one_activemq
def test_client_that_does_not_read_holds_little_memory(amqp_gateway, amqp, direct, queue):
    def resident_mib():
        with open(f"/proc/{amqp_gateway.process.pid}/statm") as status:
            return int(status.read().split()[1]) / 256

    inbox = amqp.inbox(queue)
    inbox.link.flow(1000)
    amqp.flush()
    before = resident_mib()
    direct.send_numbered(queue, 150, size=1_000_000, persistent=False)
    assert resident_mib() - before < 100  # with room for a sanitizer's quarantine
    for number in numbers(150):
        assert AmqpMessage.decode(inbox.poll_bytes(15)).content.strip() == number


@pytest.mark.parametrize("seed", range(2))
def test_random_outcomes_consume_exactly_what_was_accepted(amqp, direct, queue, seed):
    chance, left, unsettled = random.Random(seed), set(numbers(300)), []
    direct.send_numbered(queue, 300, persistent=False)
    inbox = amqp.inbox(queue)
    for _ in range(12):
        unsettled += chance.choice((inbox.fetch, inbox.drain))(chance.randint(1, 20))
        assert len(set(contents(unsettled))) == len(unsettled) and set(contents(unsettled)) <= left
        for arrival in [arrival for arrival in unsettled if chance.random() < 0.8]:
            outcome = chance.choices((Delivery.ACCEPTED, Delivery.RELEASED, Delivery.MODIFIED), (8, 1, 1))[0]
            arrival.settle(outcome, failed=True)
            unsettled.remove(arrival)
            left -= {arrival.message.content} if outcome == Delivery.ACCEPTED else set()
        amqp.flush()
    inbox.close()
    assert sorted(contents(amqp.inbox(queue).drain(400))) == sorted(left)
