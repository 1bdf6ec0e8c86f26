"""What counts as a duplicate, on both kinds of listener and each broker."""

import hashlib
import time

import pytest
from proton import int32

from harness.amqp import AmqpClient, NativeClient
from harness.amqp_message import AmqpMessage, data, value
from harness.broker import DENIED_PREFIX, LIMITED_PASSWORD, LIMITED_USER, unique
from harness.driver import JavaError, Long
from harness.jms import CLIENT_ACKNOWLEDGE, TRANSACTED
from harness.ways import DROPPED, ID, both_listeners, every_way


@every_way
def test_an_id_is_accepted_once_and_remembered_after_it_was_consumed(way, queue):
    gateway = way.gateway()
    session = way.session(gateway)
    for copy in range(6):
        session.send(queue, f"copy {copy}", {ID: "A"})
    assert way.drain(gateway, queue) == ["copy 0"]
    way.session(gateway).send(queue, "late", {ID: "A"})
    assert way.drain(gateway, queue) == []
    assert gateway.metric(DROPPED, kind="id") == 6


@every_way
def test_asynchronous_sends_keep_their_order_around_duplicates(way, queue):
    gateway = way.gateway()
    session = way.session(gateway)
    for number in range(60):
        session.send(queue, str(number), {ID: f"id {number // 3}"}, persistent=False)
    session.send(queue, "last", persistent=False)
    assert session.consumer(queue).bodies(21) == [*map(str, range(0, 60, 3)), "last"]


@both_listeners
def test_id_properties_share_one_namespace_and_empty_ids_are_none(way, queue):
    gateway = way.gateway()
    session = way.session(gateway)
    sends = [
        ("first", {ID: "42"}),
        ("sqs", {"JMS_SQS_DeduplicationId": "42"}),
        ("artemis", {"_AMQ_DUPL_ID": "42"}),
        ("number", {ID: Long(42)}),
        ("the first name wins", {ID: "43", "_AMQ_DUPL_ID": "42"}),
        *[("empty", {ID: ""})] * 2,
        *[("no id", {})] * 2,
    ]
    for body, properties in sends:
        session.send(queue, body, properties)
    assert way.drain(gateway, queue) == ["first", "the first name wins", "empty", "empty", "no id", "no id"]


@both_listeners
def test_the_window_runs_from_the_first_acceptance(way, queue):
    """A copy every so often passes once a window, and the backlog that this leaves is delivered whole."""
    gateway = way.gateway(dedup={"window": "1s"})
    session = way.session(gateway)
    sends = []
    while len(sends) < 2 or sends[-1][0] - sends[0][1] < 2.5:
        before = time.monotonic()
        session.send(queue, str(len(sends)), {ID: "A"})
        sends.append((before, time.monotonic()))
        time.sleep(0.1)
    passed = [int(body) for body in way.drain(gateway, queue)]
    assert passed[0] == 0 and len(passed) >= 2
    for earlier, later in zip(passed, passed[1:], strict=False):
        assert sends[later][1] - sends[earlier][0] >= 0.99
        assert sends[later - 1][0] - sends[earlier][1] <= 1.01


@every_way
def test_an_id_is_scoped_to_its_destination(way, queue):
    gateway = way.gateway()
    session, other = way.session(gateway), unique()
    # Artemis has one address for a queue and a topic of one name.
    subscriber = session.consumer(topic := f"topic://{unique() if way.broker.name == 'artemis' else queue}")
    for destination in (queue, other, topic) * 2:
        session.send(destination, "A", {ID: "A"}, anonymous=True)
    session.send(topic, "B")
    assert subscriber.bodies(2) == ["A", "B"]
    assert way.drain(gateway, queue) == way.drain(gateway, other) == ["A"]


@pytest.mark.parametrize("way", ["artemis-amqp"], indirect=True)
def test_each_leg_of_a_composite_has_its_own_window(way, queue):
    gateway = way.gateway()
    session, other = way.session(gateway), unique()
    session.send(queue, "alone", {ID: "A"})
    session.send(f"{queue},{other}", "both", {ID: "A"})
    assert (way.drain(gateway, queue), way.drain(gateway, other)) == (["alone"], ["both"])


@both_listeners
@pytest.mark.parametrize(("scope", "expected"), [("destination", ["G1"]), ("group", ["G1", "G2"])])
def test_groups_share_a_window_unless_a_rule_says_so(way, queue, scope, expected):
    gateway = way.gateway(dedup={"scope": scope})
    session = way.session(gateway)
    for group in ("G1", "G2", "G1", "G2"):
        session.send(queue, group, {ID: "A", "JMSXGroupID": group})
    assert way.drain(gateway, queue) == expected


@both_listeners
def test_content_mode_hashes_the_body_alone_and_an_id_overrides_it(way, queue):
    gateway = way.gateway(dedup={"content": True})
    session = way.session(gateway)
    session.send(queue, "same", {"a": "1"})
    session.send(queue, "same", {"a": "2"}, correlation_id="other", type="other")
    session.send(queue, "same", {ID: "A"})
    session.send(queue, "different", {ID: "A"})
    assert way.drain(gateway, queue) == ["same", "same"]
    assert gateway.metric(DROPPED, kind="content") == 1


def test_the_content_hash_is_the_same_for_each_protocol_compression_and_map_order(brokers, start_gateway, jms, queue):
    broker, rules = brokers("activemq6"), [{"dedup": {"stamp": "hash"}}]
    for_jms, for_amqp = start_gateway(broker.amqp_url, rules=rules), start_gateway(broker.openwire_url, rules=rules)
    text, entries = "ä 🙂 " * 50, {"a": "1", "b": "ö", "c": True}
    for options in ("", "?jms.useCompression=true"):
        for body in (text, b"\x00\x01" * 50, entries):
            jms.session(for_jms.url + options).send(queue, body)
    with AmqpClient(for_amqp.url) as client:
        for body in (value(text), data(b"\x00\x01" * 50), value(dict(reversed(entries.items())))):
            client.sender(queue).send(AmqpMessage(body, durable=True))
        consumer = client.receiver(queue)
        hashes = [consumer.receive().properties["hash"] for _ in range(9)]
    assert hashes[:2] == [hashlib.sha256(body).hexdigest() for body in (text.encode(), b"\x00\x01" * 50)]
    assert hashes[:3] == hashes[3:6] == hashes[6:]


@pytest.mark.parametrize("way", ["activemq6-tcp"], indirect=True)
@pytest.mark.parametrize(("dedup", "expected"), [(None, ["0", "1", "2"]), ({"message_id": True}, ["0", "2"])])
def test_amqp_message_ids_count_only_by_a_rule(way, queue, dedup, expected):
    gateway = way.gateway(dedup=dedup)
    with AmqpClient(gateway.url) as client:
        sender = client.sender(queue)
        for body, properties in (("0", {}), ("1", {}), ("2", {ID: b"\x07"}), ("3", {ID: b"\x07"})):
            sender.send(AmqpMessage(value(body), properties, message_id="reused", durable=True))
        sender.send(AmqpMessage(value("number"), {ID: int32(7)}, durable=True))
        sender.send(AmqpMessage(value("text"), {ID: "7"}, durable=True))
    assert way.drain(gateway, queue) == [*expected, "number"]


@both_listeners
def test_a_refused_send_leaves_no_id(way, queue):
    gateway = way.gateway(dedup={"require_id": True}, options=["--max-message-size", "64KiB"])
    session = way.session(gateway)
    with pytest.raises(JavaError, match="deduplication id"):
        session.send(queue, "nameless")
    with pytest.raises(JavaError):
        way.session(gateway).send(queue, "x" * 300_000, {ID: "A"})
    session.send(queue, "corrected", {ID: "A"})
    assert session.consumer(queue).receive().body == "corrected"


@every_way
def test_a_rollback_leaves_no_id_and_one_duplicate_does_not_void_a_transaction(way, queue):
    """With the property that Artemis checks by itself, and for which it would void the whole transaction."""
    gateway = way.gateway()
    session = way.session(gateway, TRANSACTED)
    session.send(queue, "rolled back", {"_AMQ_DUPL_ID": "A"})
    session.rollback()
    for batch in ("A", "BACB"):
        for name in batch:
            session.send(queue, name, {"_AMQ_DUPL_ID": name})
        session.commit()
    assert way.drain(gateway, queue) == ["A", "B", "C"]
    assert gateway.metric(DROPPED) == 2


@pytest.mark.parametrize("way", ["artemis-amqp"], indirect=True)
def test_artemis_does_not_keep_an_id_past_the_window(way, queue):
    session = way.session(way.gateway(dedup={"window": "1ms"}))
    for body in ("first", "second"):
        session.send(queue, body, {"_AMQ_DUPL_ID": "A"})
        time.sleep(0.05)
    consumer = session.consumer(queue)
    received = [consumer.receive() for _ in range(2)]
    assert [(m.body, m.properties["_AMQ_DUPL_ID"]) for m in received] == [("first", "A"), ("second", "A")]


@both_listeners
def test_a_client_without_the_right_neither_learns_nor_plants_ids(way):
    gateway, queue = way.gateway(), DENIED_PREFIX + unique()
    session = way.session(gateway)
    session.send(queue, "known", {ID: "known"})
    for name in ("known", "planted"):
        for mode in (CLIENT_ACKNOWLEDGE, TRANSACTED):
            stranger = way.client.connect(gateway.url, LIMITED_USER, LIMITED_PASSWORD).session(mode)
            with pytest.raises(JavaError):
                stranger.send(queue, "stranger", {ID: name}, anonymous=True)
                stranger.commit() if mode == TRANSACTED else None
    session.send(queue, "planted", {ID: "planted"})
    assert way.drain(gateway, queue) == ["known", "planted"]
    assert gateway.metric(DROPPED) == 0


@every_way
@pytest.mark.parametrize("name", [ID, "_AMQ_DUPL_ID"])
def test_a_message_that_is_sent_on_is_not_dropped_for_the_id_it_inherited(way, queue, name):
    gateway = way.gateway()
    session, parts = way.session(gateway), unique()
    session.send(queue, "order", {name: "A"})
    consumer = session.consumer(queue)
    session.send(queue, consumer.receive())
    retried = consumer.receive()
    copied = {key: item for key, item in retried.properties.items() if not key.startswith("JMS")}
    for part in ("1", "2"):
        session.send(parts, part, copied)
    for part in ("3", "4"):
        session.send(parts, part, {**copied, name: "an id of its own"})
    assert way.drain(gateway, parts) == ["1", "2", "3"]


@both_listeners
def test_a_rule_can_check_inherited_ids(way, queue):
    gateway = way.gateway(dedup={"check_inherited": True})
    session = way.session(gateway)
    session.send(queue, "order", {ID: "A"})
    consumer = session.consumer(queue)
    session.send(queue, consumer.receive())
    consumer.close()
    assert way.drain(gateway, queue) == []


@every_way
@pytest.mark.parametrize("dedup", [None, {"on_delivery": True}], ids=["default", "on_delivery"])
def test_a_redelivery_is_never_dropped(way, queue, dedup):
    gateway = way.gateway(dedup=dedup)
    session = way.session(gateway, CLIENT_ACKNOWLEDGE)
    session.send(queue, "A", {ID: "A"})
    consumer = session.consumer(queue)
    assert consumer.receive().body == "A"
    session.java.recover()
    assert consumer.receive().body == "A"
    session.connection.close()
    session = way.session(gateway, TRANSACTED)
    assert session.consumer(queue).receive().body == "A"
    session.connection.close()
    assert way.drain(gateway, queue) == ["A"]


def bypass(way, destination, body, name):
    """Sends straight to the broker, in the protocol that the gateway speaks to it."""
    if way.scheme == "tcp":
        way.clients("6").session(way.broker.openwire_url).send(destination, body, {ID: name})
        return
    with NativeClient(way.broker) as native:
        topic = destination.removeprefix("topic://")
        sender = native.queue_sender(destination) if topic == destination else native.topic_sender(topic)
        sender.send(AmqpMessage(value(body), {ID: name}, durable=True))


@every_way
def test_on_delivery_drops_what_the_queue_has_acknowledged(way, queue):
    gateway = way.gateway(dedup={"on_delivery": True, "stamp": "hash"})
    bypass(way, queue, "first", "A")
    session = way.session(gateway)
    assert session.consumer(queue).receive().properties["hash"] == hashlib.sha256(b"first").hexdigest()
    session.connection.close()
    bypass(way, queue, "copy", "A")
    bypass(way, queue, "other", "B")
    assert way.drain(gateway, queue) == ["other"]
    assert way.drain(way.gateway(), queue) == []
    assert gateway.metric(DROPPED, kind="delivery") == 1


@every_way
def test_on_delivery_keeps_subscriptions_apart(way):
    gateway, topic = way.gateway(dedup={"on_delivery": True}), f"topic://{unique()}"
    session = way.session(gateway, TRANSACTED)
    early = session.consumer(topic)
    bypass(way, topic, "first", "A")
    assert early.receive().body == "first"
    session.commit()
    late = way.session(gateway).consumer(topic)
    bypass(way, topic, "copy", "A")
    bypass(way, topic, "other", "B")
    assert (early.bodies(1), late.bodies(2)) == (["other"], ["copy", "other"])
