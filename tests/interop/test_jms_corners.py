"""Where emulation could lose, reorder or stall a message: deleted queues, late denials, scans, delays and wildcards."""

import pytest

from harness.amqp_message import AmqpMessage, data
from harness.broker import LIMITED_PASSWORD, LIMITED_USER, unique
from harness.driver import JavaError, Long
from harness.jms import CLIENT_ACKNOWLEDGE, TRANSACTED, Session
from harness.marks import on
from harness.process import wait_until

on_rabbitmq = on("rabbitmq")
DENIED_TOPIC = "topic://denied.prices"


def delete(rabbitmq, queue):
    with rabbitmq.channel() as channel:
        channel.queue_delete(queue)


def fill(rabbitmq, queue, count):
    rabbitmq.ensure_queue(queue)
    with rabbitmq.channel() as channel:
        channel.confirm_delivery()
        for _ in range(count):
            channel.basic_publish("", queue, b"stale")


@on_rabbitmq
def test_queue_deleted_under_an_idle_producer_is_made_anew(amqp_broker, gateway, jms, queue):
    session = jms.session(gateway.url)
    session.producer(queue)
    delete(amqp_broker, queue)
    session.send(queue, "first")
    assert session.consumer(queue).receive().body == "first"


@on_rabbitmq
def test_queue_deleted_inside_a_transaction_does_not_split_the_commit(amqp_broker, gateway, jms):
    kept, deleted = unique(), unique()
    session = jms.session(gateway.url, TRANSACTED)
    session.send(kept, "a")
    session.send(deleted, "b")
    delete(amqp_broker, deleted)
    session.commit()
    assert [session.consumer(name).receive().body for name in (kept, deleted)] == ["a", "b"]


@on_rabbitmq
def test_denied_topic_rolls_the_whole_commit_back(gateway, jms, queue):
    session = jms.connect(gateway.url, LIMITED_USER, LIMITED_PASSWORD).session(TRANSACTED)
    session.send(queue, "rolled back")
    session.send(DENIED_TOPIC, "denied")
    with pytest.raises(JavaError, match="TransactionRolledBackException.*denied.prices"):
        session.commit()
    session.send(queue, "committed")
    session.commit()
    assert session.consumer(queue).receive().body == "committed"


@on_rabbitmq
def test_topic_send_that_one_subscriber_rejects_is_no_rollback(amqp_broker, gateway, jms, queue):
    topic = unique("t")
    amqp_broker.ensure_queue(queue, {"x-max-length": 0, "x-overflow": "reject-publish"})
    with amqp_broker.channel() as channel:
        channel.queue_bind(queue, "amq.topic", topic)
    subscriber = jms.session(gateway.url).consumer(f"topic://{topic}")
    session = jms.session(gateway.url, TRANSACTED)
    session.send(f"topic://{topic}", "reaches one")
    with pytest.raises(JavaError, match="^JMSException.*unknown"):
        session.commit()
    assert subscriber.receive().body == "reaches one"


@on_rabbitmq
def test_denied_topic_harms_no_other_producer_when_sessions_are_shared(gateway, jms):
    prefix = unique("t")
    subscriber = jms.session(gateway.url).consumer(f"topic://{prefix}.>")
    session = jms.connect(gateway.url, LIMITED_USER, LIMITED_PASSWORD).session()
    topics = [f"topic://{prefix}.{n}" for n in range(70)]
    for topic in topics:
        session.send(topic, "first", anonymous=True)
    session.producer(DENIED_TOPIC)
    # One composite send has all of its parts in flight at once.
    session.send(",".join(topics), "second", anonymous=True)
    session.send(",".join([DENIED_TOPIC, *topics]), "third", anonymous=True, persistent=False)
    assert session.connection.next_error().kind == "JMSSecurityException"
    assert subscriber.bodies(210) == ["first"] * 70 + ["second"] * 70 + ["third"] * 70


@on_rabbitmq
@pytest.mark.parametrize("prefetch", [0, 1])
def test_selector_keeps_order_behind_stale_messages(amqp_broker, gateway, jms, queue, prefetch):
    fill(amqp_broker, queue, 33)
    session = jms.session(f"{gateway.url}?jms.prefetchPolicy.all={prefetch}")
    session.send_numbered(queue, 25, size=100_000)
    consumer = session.consumer(queue, "JMSDeliveryMode = 'PERSISTENT'")
    assert jms.driver.static("Messages", "countNumbered", consumer.java, 25) == 25


@on_rabbitmq
def test_browse_past_the_scan_bound_ends(amqp_broker, start_gateway, jms, queue):
    fill(amqp_broker, queue, 30)
    session = jms.session(start_gateway(amqp_broker.amqp_url, options=["--max-scan", 20]).url)
    messages = session.java.createBrowser(session.destination(queue), "k = 'v'").getEnumeration()
    assert messages.later("hasMoreElements").result(15) is False
    assert "--max-scan" in session.connection.next_error().message


@on_rabbitmq
def test_large_poison_message_is_not_mistaken_for_its_twin(amqp_broker, start_gateway, native, jms, queue):
    """Past 16 MiB a dispatched message is not kept, but given back and known again."""
    dead = unique("dead")
    rules = [{"match": {"destination": f"queue://{queue}"}, "queue": {"dead_letter": dead}}]
    gateway = start_gateway(amqp_broker.amqp_url, rules=rules)
    amqp_broker.ensure_queue(queue, {"x-max-priority": 9})
    body = data(bytes(9_000_000))
    native.send(queue, AmqpMessage(body, {"n": "ballast"}), AmqpMessage(body, {"n": "poison"}))
    connection = jms.connect(f"{gateway.url}?jms.redeliveryPolicy.maximumRedeliveries=0&jms.prefetchPolicy.all=0")
    assert connection.session(CLIENT_ACKNOWLEDGE).consumer(queue).java.receive(15000)
    session = connection.session(TRANSACTED)
    consumer = session.consumer(queue)
    assert consumer.java.receive(15000).getStringProperty("n") == "poison"
    native.send(queue, AmqpMessage(body, {"n": "twin"}, priority=9))
    session.rollback()

    assert consumer.java.receive(15000).getStringProperty("n") == "twin"
    pull = consumer.java.later("receive", 15000)
    wait_until(lambda: gateway.metric("jmsgate_dead_letters_total"), "a dead letter", 15)
    assert native.receive(dead).properties["n"] == "poison"
    assert not pull.done()


@on_rabbitmq
@pytest.mark.parametrize("listens", [False, True], ids=["receive", "listener"])
def test_prefetched_message_is_no_poison_to_a_client_that_allows_no_redelivery(gateway, each_jms, queue, listens):
    session = each_jms.session(f"{gateway.url}?jms.redeliveryPolicy.maximumRedeliveries=0", TRANSACTED)
    session.send_numbered(queue, 3)
    session.commit()
    idle = session.consumer(queue)
    wait_until(lambda: idle.java.getMessageSize() == 3, "all to be prefetched", 15)
    idle.close()

    consumer = session.consumer(queue)
    assert sorted((consumer.listen() if listens else consumer).bodies(3)) == ["0", "1", "2"]
    assert gateway.metric("jmsgate_dead_letters_total") == 0


def test_time_to_live_starts_when_the_delay_ends(amqp_broker, start_gateway, jms):
    own, ruled = unique(), unique()
    rules = [{"match": {"destination": f"queue://{ruled}"}, "defaults": {"ttl": "1s"}}]
    session = jms.session(start_gateway(amqp_broker.amqp_url, rules=rules).url)
    consumers = [session.consumer(name).listen() for name in (own, ruled)]
    delay = {"AMQ_SCHEDULED_DELAY": Long(1100)}
    session.send(own, "own", delay, ttl=1000)
    session.send(ruled, "ruled", delay)
    received = [consumer.receive() for consumer in consumers]
    assert [message.body for message in received] == ["own", "ruled"]
    assert all(message.expiration and "AMQ_SCHEDULED_DELAY" not in message.properties for message in received)


@on_rabbitmq
def test_wildcard_that_an_address_rule_would_split_is_refused(amqp_broker, start_gateway, jms):
    root = unique("t")
    addresses = {"prices.>": "eu.$1", "one.*": "single.$1", "glued.*": "glued-$1", "in.old.*": f"{root}.in.new.$1"}
    rules = [{"match": {"destination": f"topic://{root}.{name}"}, "address": to} for name, to in addresses.items()]
    session = jms.session(start_gateway(amqp_broker.amqp_url, rules=rules).url)
    for wildcard in (">", "*.acme", "one.>", "glued.*"):
        with pytest.raises(JavaError, match="wildcard.*would miss"):
            session.consumer(f"topic://{root}.{wildcard}")

    for wildcard, name in {"prices.*": f"prices.{root[2:]}", "in.>": "in.old.x", "other.>": "other.x"}.items():
        subscriber = session.consumer(f"topic://{root}.{wildcard}")
        session.send(f"topic://{root}.{name}", name)
        received = subscriber.receive()
        assert (received.body, received.destination) == (name, f"topic://{root}.{name}")


def test_overlapping_parts_of_a_subscriber_deliver_once(gateway, jms):
    root = unique("t")
    session = jms.session(gateway.url)
    subscriber = session.consumer(f"topic://{root}.a,{root}.*,{root}.>,{root}.b")
    names = ["a", "b", "c", "c.d"]
    for name in names:
        session.send(f"topic://{root}.{name}", name)
    assert sorted(subscriber.bodies(4)) == names
    assert subscriber.poll() is None


@on("artemis")
def test_unsubscribe_never_reaches_a_queue_named_like_part_of_the_client_id(gateway, jms, queue):
    session = jms.connect(gateway.url, client_id=f"{queue}|1").session()
    session.send(queue, "kept")
    session.java.createDurableSubscriber(session.destination(f"topic://{unique('t')}"), "s").close()
    with pytest.raises(JavaError, match="cannot unsubscribe"):
        session.java.unsubscribe("s")
    assert session.consumer(queue).receive().body == "kept"


def test_replies_follow_a_temporary_queue_through_its_owners_failover(gateway, start_proxy, jms, queue):
    proxy = start_proxy(gateway.port)
    requester = jms.session(f"failover:({proxy.url('tcp')})")
    reply_to = requester.java.createTemporaryQueue()
    replies = requester.consumer(reply_to)
    responder = jms.session(gateway.url)
    requests = responder.consumer(queue)
    for text in ("before", "after"):
        requester.send(queue, text, reply_to=reply_to)
        request = requests.receive()
        responder.send(request.java.getJMSReplyTo(), request.body, anonymous=True)
        assert replies.receive(5).body == text
        proxy.cut()


def test_consumers_open_during_a_memory_alarm(start_broker, start_gateway, jms, queue):
    """It is consumers that end an alarm, but it stalls the management request that would vouch for their queue."""
    rabbitmq = start_broker("rabbitmq")
    gateway = start_gateway(rabbitmq.amqp_url)
    producer = jms.session(gateway.url)
    producer.send_numbered(queue, 3)
    rabbitmq.control("set_vm_memory_high_watermark", "0")
    wait_until(lambda: "memory resource limit alarm set" in rabbitmq.process.log, "the alarm", 30)
    blocked = producer.producer(queue).later("send", producer.message("blocked"))

    session = jms.session(gateway.url)
    for text in "012":
        consumer = session.consumer(queue)
        assert consumer.receive().body == text
        consumer.close()
    assert not blocked.done()

    rabbitmq.control("set_vm_memory_high_watermark", "0.9")
    blocked.result(30)
    session.java.createTemporaryQueue()
    assert session.consumer(queue).receive().body == "blocked"


@on_rabbitmq
def test_one_phase_xa_commit_is_refused_and_publishes_nothing(gateway, jms, queue):
    factory = jms.driver.new("org.apache.activemq.ActiveMQXAConnectionFactory", gateway.url)
    connection = jms.connect(factory)
    session = Session(connection, connection.java.createXASession())
    xid = jms.driver.new("org.apache.activemq.command.XATransactionId")
    xid.setGlobalTransactionId(b"g")
    xid.setBranchQualifier(b"b")
    resource = session.java.getXAResource()
    resource.start(xid, 0)
    session.send(queue, "in XA")
    success = 0x04000000
    for step, argument in (("end", success), ("commit", True)):
        with pytest.raises(JavaError, match="XAException.*XA transactions are not available"):
            getattr(resource, step)(xid, argument)
    assert jms.session(gateway.url).consumer(queue).poll() is None


def test_socket_serves_a_second_login(gateway, jms, queue):
    connection = jms.connect(gateway.url)
    connection.session().send(queue, "from the first")
    connection.java.doCleanup(True)
    connection.java.changeUserInfo(LIMITED_USER, LIMITED_PASSWORD)
    connection.java.start()
    session = connection.session()
    assert session.consumer(queue).receive().body == "from the first"
    with pytest.raises(JavaError, match="JMSSecurityException"):
        session.consumer("denied.orders")


@on("artemis")
def test_quick_drains_neither_end_early_nor_hang(amqp_broker, gateway, jms, queue):
    """Under load Artemis answers some of them too early, or not at all."""
    session = jms.session(f"{gateway.url}?jms.prefetchPolicy.all=0")
    session.send_numbered(queue, 200, persistent=False)
    for _ in range(5):
        browser = session.java.createBrowser(session.destination(queue))
        assert session.driver.static("Messages", "countBrowsed", browser) == 200
        browser.close()
    consumer = session.consumer(queue).java
    assert [consumer.receiveNoWait() is not None for _ in range(201)] == [True] * 200 + [False]
