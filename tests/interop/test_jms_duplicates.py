"""The duplicate window on the way from a JMS sender to the broker."""

import time
from concurrent.futures import wait

import pytest

from harness.broker import unique
from harness.driver import JavaError, Long
from harness.marks import on, on_one_broker

ID = "MessageDeduplicationId"
DROPPED = "jmsgate_duplicates_dropped_total"


def delivered(session, queue):
    """Takes what the queue holds, up to a marker that it sends now."""
    consumer = session.consumer(queue)
    session.send(queue, "end", {ID: unique()})
    bodies = list(iter(lambda: consumer.receive().body, "end"))
    consumer.close()
    return bodies


@pytest.fixture
def session_with(jms, amqp_broker, start_gateway):
    """session_with(key=value...) gives a session on a gateway with these dedup settings."""
    return lambda **dedup: jms.session(start_gateway(amqp_broker.amqp_url, rules=[{"dedup": dedup}]).url)


def test_copies_are_confirmed_and_not_delivered(each_jms, gateway, queue):
    session = each_jms.session(gateway.url)
    for attempt in range(6):
        session.send(queue, f"attempt {attempt}", {ID: "a"})
    session.send(queue, "other", {ID: "b"})
    assert delivered(session, queue) == ["attempt 0", "other"]
    assert gateway.metric(DROPPED) == 5


def test_id_is_remembered_across_connections_and_after_consumption(jms, gateway, queue):
    first, second = jms.session(gateway.url), jms.session(gateway.url)
    first.send(queue, "first", {ID: "a"})
    assert delivered(first, queue) == ["first"]
    second.send(queue, "copy", {ID: "a"})
    assert delivered(second, queue) == []


def test_id_properties_share_one_namespace(jms, gateway, queue):
    session = jms.session(gateway.url)
    for name in ("_AMQ_DUPL_ID", "JMS_SQS_DeduplicationId", ID):
        session.send(queue, name, {name: "a"})
    assert delivered(session, queue) == ["_AMQ_DUPL_ID"]


@on_one_broker
def test_number_is_an_id_and_empty_or_null_is_none(jms, gateway, queue):
    session = jms.session(gateway.url)
    for body, given in [("number", Long(7)), ("empty", ""), ("null", None)] * 2:
        session.send(queue, body, {ID: given})
    assert delivered(session, queue) == ["number", "empty", "null", "empty", "null"]


@on_one_broker
def test_id_stays_on_the_message(jms, gateway, native, queue):
    jms.session(gateway.url).send(queue, "x", {ID: "a"})
    assert native.receive(queue).properties == {ID: "a"}


@on_one_broker
def test_equal_bodies_are_all_delivered_by_default(jms, gateway, queue):
    session = jms.session(gateway.url)
    session.send(queue, "same")
    session.send(queue, "same")
    assert delivered(session, queue) == ["same", "same"]


@on_one_broker
def test_each_destination_has_its_own_window(jms, gateway):
    session = jms.session(gateway.url)
    queues = [unique(), unique()]
    for name in queues:
        session.send(name, "x", {ID: "a"}, anonymous=True)
    assert [delivered(session, name) for name in queues] == [["x"], ["x"]]


def test_pipelined_copies_give_one_delivery(jms, gateway, queue):
    session = jms.session(gateway.url + "?jms.useAsyncSend=true")
    for number in range(40):
        session.send(queue, str(number // 4), {ID: str(number // 4)})
    assert delivered(session, queue) == [str(number) for number in range(10)]


@on_one_broker
def test_copy_waits_for_the_first_ones_result(jms, amqp_broker, start_gateway, start_proxy, queue):
    slow = start_proxy(amqp_broker.ports["amqp"])
    gateway = start_gateway(slow.url("amqp"))
    sessions = [jms.session(gateway.url) for _ in range(2)]
    ready = [(session.producer(queue), session.message("x", {ID: "a"})) for session in sessions]
    slow.hold_replies()
    sends = [producer.later("send", message) for producer, message in ready]
    assert not wait(sends, timeout=0.5).done
    slow.release()
    for send in sends:
        send.result(15)
    assert delivered(sessions[0], queue) == ["x"]


@on("rabbitmq")
def test_refused_send_leaves_no_id(jms, gateway, amqp_broker, queue):
    amqp_broker.ensure_queue(queue, {"x-max-length": 1, "x-overflow": "reject-publish"})
    session = jms.session(gateway.url)
    session.send(queue, "filler")
    with pytest.raises(JavaError):
        session.send(queue, "refused", {ID: "a"})
    consumer = session.consumer(queue)
    consumer.receive()
    session.send(queue, "retry", {ID: "a"})
    assert consumer.receive().body == "retry"


@on_one_broker
def test_send_lost_with_the_broker_connection_leaves_no_id(jms, amqp_broker, start_gateway, start_proxy, queue):
    proxy = start_proxy(amqp_broker.ports["amqp"])
    gateway = start_gateway(proxy.url("amqp"))
    session = jms.session(gateway.url)
    session.send(queue, "confirmed", {ID: "a"})
    proxy.hold_requests()
    lost = session.producer(queue).later("send", session.message("lost", {ID: "b"}))
    assert not wait([lost], timeout=0.3).done
    proxy.cut()
    assert isinstance(lost.exception(15), JavaError)
    session = jms.session(gateway.url)
    session.send(queue, "copy", {ID: "a"})
    session.send(queue, "retry", {ID: "b"})
    assert delivered(session, queue) == ["confirmed", "retry"]


def test_failover_resend_is_dropped_without_an_id(each_jms, gateway, start_proxy, native, queue):
    proxy = start_proxy(gateway.port)
    session = each_jms.session(f"failover:({proxy.url('tcp')})")
    producer, receiver = session.producer(queue), native.queue_receiver(queue)
    proxy.hold_replies()
    sending = producer.later("send", session.message("once"))
    assert receiver.receive().content == "once"
    proxy.cut()
    sending.result(15)
    session.send(queue, "next")
    assert receiver.receive().content == "next"


@on_one_broker
def test_ids_survive_a_kill(jms, gateway, queue):
    jms.session(gateway.url).send(queue, "first", {ID: "a"})
    gateway.kill()
    gateway.start()
    session = jms.session(gateway.url)
    session.send(queue, "copy", {ID: "a"})
    assert delivered(session, queue) == ["first"]


@on_one_broker
def test_window_runs_from_the_first_acceptance(session_with, queue):
    session = session_with(window="2s")
    session.send(queue, "first", {ID: "a"})
    accepted = time.monotonic()
    time.sleep(0.8)
    session.send(queue, "copy", {ID: "a"})
    time.sleep(max(0, accepted + 2.4 - time.monotonic()))
    session.send(queue, "reuse", {ID: "a"})
    assert delivered(session, queue) == ["first", "reuse"]


@on_one_broker
def test_content_mode_hashes_the_body_alone(jms, amqp_broker, start_gateway, queue):
    gateway = start_gateway(amqp_broker.amqp_url, rules=[{"dedup": {"content": True}}])
    session = jms.session(gateway.url)
    session.send(queue, "same", {"attempt": Long(1)})
    session.send(queue, "same", {"attempt": Long(2)}, priority=9, correlation_id="c")
    jms.session(gateway.url + "?jms.useCompression=true").send(queue, "same")
    session.send(queue, "different")
    session.send(queue, "same", {ID: "explicit"})
    assert delivered(session, queue) == ["same", "different", "same"]


@on_one_broker
@pytest.mark.parametrize(("scope", "expected"), [("destination", ["G1"]), ("group", ["G1", "G2"])])
def test_scope(session_with, queue, scope, expected):
    session = session_with(scope=scope)
    for group in ("G1", "G2", "G1"):
        session.send(queue, group, {ID: "a", "JMSXGroupID": group})
    assert delivered(session, queue) == expected


@on_one_broker
def test_disabled_window_delivers_copies(session_with, queue):
    session = session_with(enabled=False)
    session.send(queue, "x", {ID: "a"})
    session.send(queue, "x", {ID: "a"})
    assert delivered(session, queue) == ["x", "x"]


@on_one_broker
def test_required_id(session_with, queue):
    session = session_with(require_id=True)
    with pytest.raises(JavaError, match="deduplication id"):
        session.send(queue, "anonymous")
    assert delivered(session, queue) == []


def test_a_selector_sees_the_mark_of_an_inherited_id(jms, gateway, queue):
    session = jms.session(gateway.url)
    session.send(queue, "marked", {"MessageDeduplicationId": "A"})
    assert session.consumer(queue, selector="InheritedDeduplicationId = 'A'").receive().body == "marked"
