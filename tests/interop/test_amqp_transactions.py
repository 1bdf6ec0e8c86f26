"""AMQP clients on an OpenWire broker: local transactions through a coordinator link."""

import pytest
from proton import Delivery, Described, ulong

from harness.amqp_manual import DECLARE, ManualClient, contents, counts, start, text
from harness.amqp_message import AmqpMessage, value
from harness.broker import LIMITED_PASSWORD, LIMITED_USER
from harness.marks import on_one_activemq


def send_in(sender, transaction, *messages):
    deliveries = [start(sender, message, transaction) for message in messages]
    sender.wait(lambda: deliveries[-1].settled)
    return deliveries


def test_sends_appear_only_at_commit(amqp, direct, queue):
    coordinator, sender, consumer = amqp.coordinator(), amqp.sender(queue), direct.consumer(queue)
    kept, undone = coordinator.declare(), coordinator.declare()
    once = {"MessageDeduplicationId": "once"}
    [delivery] = send_in(sender, undone, text("undone", properties=once))
    assert delivery.remote.data[1].descriptor == Delivery.ACCEPTED
    send_in(sender, kept, text("a", properties=once), text("repeat", properties=once), text("b"))
    assert coordinator.discharge(undone, fail=True) is None
    sender.send(text("outside"))
    sender.close()
    assert consumer.receive().body == "outside"
    assert coordinator.discharge(kept) is None
    assert consumer.bodies(2) == ["a", "b"]
    assert consumer.poll() is None


@pytest.mark.parametrize("kind", ["queue", "topic"])
def test_rollback_redelivers_and_commit_consumes(amqp, direct, queue, kind):
    coordinator, inbox, onward = amqp.coordinator(), amqp.inbox(f"{kind}://{queue}"), amqp.sender(f"{queue}.out")
    direct.send_numbered(f"{kind}://{queue}", 4)
    for attempt, fail in enumerate((True, True, False)):
        transaction, arrivals = coordinator.declare(), inbox.fetch(3)
        assert (contents(arrivals), counts(arrivals)) == (["0", "1", "2"], [attempt] * 3)
        for arrival in arrivals:
            arrival.enlist(transaction)
        send_in(onward, transaction, text(f"attempt {attempt}"))
        assert coordinator.discharge(transaction, fail=fail) is None
    assert direct.consumer(f"{queue}.out").receive().body == "attempt 2"
    if kind == "queue":
        assert direct.consumer(queue).receive().body == "3"
    assert contents(inbox.drain(5)) == (["3"] if kind == "topic" else [])


@on_one_activemq
def test_unsettled_delivery_stays_with_the_client_after_a_rollback(amqp, direct, queue):
    direct.send(queue, "x")
    coordinator, inbox = amqp.coordinator(), amqp.inbox(queue)
    [arrival] = inbox.fetch(1)
    for fail in (True, False):
        transaction = coordinator.declare()
        arrival.enlist(transaction, settle=False)
        amqp.flush()
        assert coordinator.discharge(transaction, fail=fail) is None
        assert inbox.drain(1) == []
        assert arrival.delivery.settled != fail
    inbox.close()
    assert direct.consumer(queue).poll() is None


@pytest.mark.parametrize("fail", [False, True])
def test_receiver_may_close_before_the_discharge(amqp, direct, queue, fail):
    direct.send_numbered(queue, 2)
    coordinator, inbox = amqp.coordinator(), amqp.inbox(queue)
    transaction = coordinator.declare()
    inbox.fetch(1)[0].enlist(transaction)
    inbox.close()
    assert coordinator.discharge(transaction, fail=fail) is None
    consumer = direct.consumer(queue)
    assert sorted(consumer.bodies(1 + fail)) == ["0", "1"][not fail :]
    assert consumer.poll() is None


def test_refused_send_fails_the_whole_commit(amqp_gateway, direct, queue):
    direct.send(queue, "input")
    with ManualClient(amqp_gateway.url, LIMITED_USER, LIMITED_PASSWORD) as client:
        coordinator, sender, inbox = client.coordinator(), client.sender(None), client.inbox(queue)
        transaction = coordinator.declare()
        inbox.fetch(1)[0].enlist(transaction)
        send_in(sender, transaction, text("allowed", to=queue), text("denied", to=f"denied.{queue}"))
        error = coordinator.discharge(transaction)
        assert error.name == "amqp:transaction:rollback" and "not authorized" in error.description
        assert contents(inbox.drain(5)) == ["input"]


@on_one_activemq
def test_open_transaction_ends_with_its_connection(amqp_gateway, direct, queue):
    direct.send(queue, "input")
    with ManualClient(amqp_gateway.url) as client:
        transaction = client.coordinator().declare()
        client.inbox(queue).fetch(1)[0].enlist(transaction)
        send_in(client.sender(queue), transaction, text("output"))
    consumer = direct.consumer(queue)
    got = consumer.receive()
    assert (got.body, got.redelivered, consumer.poll()) == ("input", True, None)


@on_one_activemq
def test_requests_that_make_no_sense_are_rejected(amqp, queue):
    coordinator = amqp.coordinator()
    transaction = coordinator.declare()
    assert coordinator.discharge(transaction) is None
    assert coordinator.discharge(transaction).name == "amqp:illegal-state"
    assert send_in(amqp.sender(queue), transaction, text("x"))[0].remote_state == Delivery.REJECTED
    assert coordinator.transfer(text("commit, please")).remote.condition.name == "amqp:decode-error"
    distributed = AmqpMessage(value(Described(ulong(DECLARE), [b"xid"])))
    assert coordinator.transfer(distributed).remote.condition.name == "amqp:not-implemented"
