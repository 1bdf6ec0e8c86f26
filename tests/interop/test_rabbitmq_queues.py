"""JMS behaviour that takes a native peer, a prepared RabbitMQ queue or a rule of its own to show."""

import re
import subprocess

import pytest
from proton import UNDESCRIBED, Array, Data, Terminus, symbol
from proton.reactor import ReceiverOption

from harness.amqp_message import AmqpMessage, value
from harness.broker import unique
from harness.driver import JavaError
from harness.jms import TRANSACTED
from harness.paths import gateway_binary
from harness.process import HOST, free_port, wait_until

on_rabbitmq = pytest.mark.parametrize("amqp_broker", ["rabbitmq"], indirect=True)
SCAN_BOUND = 10_000
QUORUM = {"x-queue-type": "quorum"}
LIMITED_QUORUM = {"default-limit": QUORUM, "own-limit": {**QUORUM, "x-delivery-limit": 5}}
RENAME = {"properties": {"rename": {"tenantId": "tenant-id"}}}


class TemporaryQueue(ReceiverOption):
    """RabbitMQ makes a dynamic node only if the capability comes in an array."""

    def apply(self, receiver):
        receiver.source.expiry_policy = Terminus.EXPIRE_WITH_LINK
        receiver.source.capabilities.put_object(Array(UNDESCRIBED, Data.SYMBOL, symbol("temporary-queue")))


def rule_for(queue, /, **actions):
    return [{"match": {"destination": f"queue://{queue}"}, **actions}]


def browse(session, queue, selector=None):
    browser = session.java.createBrowser(session.destination(queue), selector)
    messages, texts = browser.getEnumeration(), []
    while messages.hasMoreElements():
        if message := messages.nextElement():
            texts.append(message.getText())
    browser.close()
    return texts


def publish(rabbitmq, queue, count):
    """Quickly, and with no properties."""
    rabbitmq.ensure_queue(queue)
    with rabbitmq.channel() as channel:
        for _ in range(count):
            channel.basic_publish("", queue, b"x")
    wait_for_depth(rabbitmq, queue, count)


def wait_for_depth(rabbitmq, queue, count):
    with rabbitmq.channel() as channel:
        wait_until(
            lambda: channel.queue_declare(queue, passive=True).method.message_count == count,
            f"{count} ready messages in {queue}",
            30,
        )


@pytest.mark.parametrize("reply_kind", ["queue", "temporary queue", "temporary topic"])
def test_native_responder_answers_a_jms_request(gateway, native, jms, queue, reply_kind):
    session = jms.session(gateway.url)
    reply_to = {
        "queue": unique,
        "temporary queue": session.java.createTemporaryQueue,
        "temporary topic": session.java.createTemporaryTopic,
    }[reply_kind]()
    replies = session.consumer(reply_to)
    sent = session.send(queue, "ping", reply_to=reply_to)

    request = native.receive(queue)
    reply = AmqpMessage(value(f"re: {request.content}"), correlation_id=request.message_id)
    native.sender(request.reply_to).send(reply)

    received = replies.receive()
    assert (received.body, received.correlation_id) == ("re: ping", sent.getJMSMessageID())


def test_jms_responder_answers_a_native_request(gateway, native, jms, queue):
    replies = native.receiver(None, TemporaryQueue())
    native.send(queue, AmqpMessage(value("ping"), message_id="r1", reply_to=replies.link.remote_source.address))

    session = jms.session(gateway.url)
    request = session.consumer(queue).receive()
    session.send(request.java.getJMSReplyTo(), f"re: {request.body}", correlation_id=request.message_id)

    reply = replies.receive()
    assert (reply.content, reply.correlation_id) == ("re: ping", "r1")


def test_queue_selector_sees_a_renamed_property(amqp_broker, start_gateway, native, jms, queue):
    gateway = start_gateway(amqp_broker.amqp_url, rules=rule_for(queue, **RENAME))
    native.send(queue, *(AmqpMessage(value(tenant), {"tenant-id": tenant}, durable=True) for tenant in "ab"))
    session = jms.session(gateway.url)
    session.send(queue, "b from JMS", {"tenantId": "b"})

    assert browse(session, queue, "tenantId = 'a'") == ["a"]
    consumer = session.consumer(queue, "tenantId = 'b'")
    assert consumer.bodies(2) == ["b", "b from JMS"]
    assert consumer.poll() is None
    session.connection.close()
    assert native.receive(queue).properties == {"tenant-id": "a"}


def test_topic_selector_sees_a_renamed_property(amqp_broker, start_gateway, native, jms):
    topic = unique("t")
    gateway = start_gateway(amqp_broker.amqp_url, rules=[{"match": {"destination": f"topic://{topic}"}, **RENAME}])
    subscriber = jms.session(gateway.url).consumer(f"topic://{topic}", "tenantId = 'b'")
    sender = native.topic_sender(topic)
    for tenant in "ab":
        sender.send(AmqpMessage(value(tenant), {"tenant-id": tenant}))

    received = subscriber.receive()
    assert (received.body, received.properties["tenantId"]) == ("b", "b")
    assert "tenant-id" not in received.properties


def test_rule_names_the_dead_letter_queue(amqp_broker, start_gateway, native, jms, queue):
    dead_letters = unique("dead")
    gateway = start_gateway(amqp_broker.amqp_url, rules=rule_for(queue, queue={"dead_letter": dead_letters}))
    native.send(queue, AmqpMessage(value("poison"), {"k": "v"}, durable=True), AmqpMessage(value("good"), durable=True))
    session = jms.session(f"{gateway.url}?jms.redeliveryPolicy.maximumRedeliveries=0", TRANSACTED)
    consumer = session.consumer(queue)
    assert consumer.receive().body == "poison"
    session.rollback()
    assert consumer.receive().body == "good"
    session.commit()
    session.connection.close()

    dead = native.receive(dead_letters)
    assert (dead.content, dead.properties["k"]) == ("poison", "v")
    assert "RedeliveryPolicy" in dead.properties["dlqDeliveryFailureCause"]
    assert native.queue_receiver(queue).poll() is None


@on_rabbitmq
@pytest.mark.parametrize("arguments", LIMITED_QUORUM.values(), ids=LIMITED_QUORUM)
def test_delivery_limit_refuses_a_consumer_until_a_rule_vouches(amqp_broker, start_gateway, jms, queue, arguments):
    amqp_broker.ensure_queue(queue, arguments)
    session = jms.session(start_gateway(amqp_broker.amqp_url).url)
    session.send(queue, "kept")
    with pytest.raises(JavaError) as refusal:
        session.consumer(queue)
    assert "delivery-limit" in refusal.value.message
    assert "delivery_limit_handled" in refusal.value.message

    vouching = start_gateway(amqp_broker.amqp_url, rules=rule_for(queue, queue={"delivery_limit_handled": True}))
    received = jms.session(vouching.url).consumer(queue).receive()
    assert (received.body, received.redelivered) == ("kept", False)


@on_rabbitmq
@pytest.mark.parametrize("arguments", [{}, {"x-dead-letter-exchange": "amq.fanout"}], ids=["deletes", "dead-letters"])
def test_delivery_limit_refuses_selectors_and_browsers(amqp_broker, gateway, native, jms, queue, arguments):
    """Even a limit that dead-letters would take messages that were only looked past."""
    amqp_broker.ensure_queue(queue, {**QUORUM, **arguments})
    session = jms.session(gateway.url)
    session.send(queue, "kept")
    with pytest.raises(JavaError, match="delivery.limit"):
        session.consumer(queue, "n = 1")
    with pytest.raises(JavaError, match="delivery.limit"):
        browse(session, queue)

    untouched = native.receive(queue)
    assert (untouched.content, untouched.first_acquirer) == ("kept", True)


@on_rabbitmq
@pytest.mark.parametrize("creator", ["gateway", "operator"])
def test_unlimited_quorum_queue_survives_many_returns(amqp_broker, start_gateway, jms, queue, creator):
    unlimited = {**QUORUM, "x-delivery-limit": -1}
    if creator == "operator":
        amqp_broker.ensure_queue(queue, unlimited)
    rules = rule_for(queue, queue={"type": "quorum"}) if creator == "gateway" else None
    session = jms.session(start_gateway(amqp_broker.amqp_url, rules=rules).url)
    session.send(queue, "a", {"n": "1"})
    session.send(queue, "b", {"n": "2"})
    with amqp_broker.channel() as channel:
        # RabbitMQ refuses this unless the queue is of the same type.
        channel.queue_declare(queue, durable=True, arguments=unlimited)

    for _ in range(40):
        consumer = session.consumer(queue)
        wait_until(lambda java=consumer.java: java.getMessageSize() == 2, "both to be prefetched", 15)
        consumer.close()

    assert browse(session, queue) == ["a", "b"]
    selecting = session.consumer(queue, "n = '2'")
    assert selecting.receive().body == "b"
    selecting.close()
    assert session.consumer(queue).receive().body == "a"


@on_rabbitmq
def test_selector_finds_a_match_just_inside_the_scan_bound(amqp_broker, gateway, jms, queue):
    publish(amqp_broker, queue, SCAN_BOUND - 1)
    session = jms.session(gateway.url)
    session.send(queue, "match", {"k": "v"})
    assert session.consumer(queue, "k = 'v'").receive(60).body == "match"
    session.connection.close()
    wait_for_depth(amqp_broker, queue, SCAN_BOUND - 1)


@on_rabbitmq
@pytest.mark.parametrize("reader", ["consumer", "browser"])
def test_scan_bound_fails_the_reader_and_loses_nothing(amqp_broker, gateway, jms, queue, reader):
    publish(amqp_broker, queue, SCAN_BOUND + 50)
    session = jms.session(gateway.url)
    if reader == "consumer":
        session.consumer(queue, "k = 'v'")
    else:
        session.java.createBrowser(session.destination(queue), "k = 'v'").getEnumeration()

    error = session.connection.next_error(60)
    assert error, "the client was told nothing"
    assert queue in error.message
    assert re.search(r"\b10,?000\b", error.message), error.message
    wait_for_depth(amqp_broker, queue, SCAN_BOUND + 50)


def probe(url):
    return subprocess.run([gateway_binary(), "probe", "--upstream", url], capture_output=True, text=True, timeout=60)


def test_probe_prints_the_brokers_features(amqp_broker):
    run = probe(amqp_broker.amqp_url)
    assert run.returncode == 0, run.stderr
    table = run.stdout.lower()
    assert amqp_broker.name.rstrip("6") in table

    def verdicts(feature):
        return re.findall(rf"^.*?\b{feature}.*?\b(native|emulated|refused)\b", table, re.MULTILINE)

    for feature in ("durable", "temporary", "selector", "amq_scheduled_delay", "priorit", "expir", "group"):
        assert verdicts(feature), f"no row for {feature}:\n{run.stdout}"
    for feature in ("brows", "transaction"):
        assert ("emulated" if amqp_broker.name == "rabbitmq" else "native") in verdicts(feature), run.stdout
    assert "refused" in verdicts("xa"), run.stdout


def test_probe_names_a_broker_that_is_not_there():
    address = f"{HOST}:{free_port()}"
    run = probe(f"amqp://{address}")
    assert run.returncode != 0
    assert address in run.stderr
    assert "native" not in run.stdout
