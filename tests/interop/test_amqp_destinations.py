"""AMQP clients on an OpenWire broker: topics, subscriptions, filters, browsing and dynamic nodes."""

from functools import partial

import pytest
from proton import Delivery, Described, Endpoint, Terminus, symbol, ulong
from proton.reactor import Container, Copy, DurableSubscription, Filter, Selector

from harness.amqp_manual import ManualClient, Setting, contents, counts, refusal, text
from harness.driver import Integer
from harness.marks import on_one_activemq

NO_LOCAL = Filter({symbol("no-local"): Described(ulong(0x0000468C00000003), [])})
NO_SOURCE = Setting(lambda link: setattr(link.source, "type", Terminus.UNSPECIFIED))


@on_one_activemq
def test_each_subscriber_gets_a_copy(amqp, direct, queue):
    receivers = [amqp.receiver(f"topic://{queue}"), amqp.receiver(queue, capability="topic")]
    direct.send_numbered(f"topic://{queue}", 30)
    assert [receiver.contents(30) for receiver in receivers] == [[str(number) for number in range(30)]] * 2


@pytest.mark.parametrize("kind", ["queue", "topic"])
def test_wildcards_and_composites_name_the_real_destination(amqp, direct, queue, kind):
    inbox = amqp.inbox(f"{kind}://{queue}.a.*,{queue}.b.>")
    for name in ("c", "a.1.2", "a.1", "b.1.2"):
        direct.send(f"{kind}://{queue}.{name}", name)
    arrivals = inbox.fetch(2)
    assert {arrival.message.to for arrival in arrivals} == {f"{kind}://{queue}.a.1", f"{kind}://{queue}.b.1.2"}
    for arrival in arrivals:
        arrival.settle()
    assert inbox.drain(5) == []


def test_wildcard_receiver_gets_what_waited_for_its_credit(amqp, direct, queue):
    inbox = amqp.inbox(f"{queue}.*")
    for name in "abc":
        direct.send_numbered(f"{queue}.{name}", 300, persistent=False)
    for credit in (1, 9):
        for arrival in inbox.fetch(credit):
            arrival.settle()
        amqp.flush()
    assert len(inbox.fetch(890)) == 890


def test_durable_subscription_lasts_until_it_is_closed(amqp_gateway, direct, queue):
    def connect():
        container = Container()
        container.container_id = queue
        return ManualClient(amqp_gateway.url, container=container)

    topic = f"topic://{queue}"
    with connect() as client:
        client.inbox(topic, DurableSubscription(), name="news").detach()
    direct.send_numbered(topic, 3)
    with connect() as client:
        arrivals = client.inbox(topic, DurableSubscription(), name="news").fetch(3)
        arrivals[0].settle()
        arrivals[1].settle(Delivery.MODIFIED, failed=True)
    with connect() as client:
        inbox = client.inbox(topic, DurableSubscription(), name="news")
        arrivals = inbox.drain(5)
        assert (contents(arrivals), counts(arrivals)) == (["1", "2"], [1, 0])
        inbox.close()
        inbox = client.inbox(topic, DurableSubscription(), name="news")
        assert inbox.drain(5) == []
        inbox.detach()
    direct.send(topic, "for nobody")
    with connect() as client:
        client.inbox(None, NO_SOURCE, name="news").close()
        missing = client.inbox(None, NO_SOURCE, name="news")
        missing.close()
        assert missing.link.remote_condition.name == "amqp:not-found"
        assert client.inbox(topic, DurableSubscription(), name="news").drain(5) == []


def test_selector_filters_at_the_broker(amqp, direct, queue):
    for number in range(6):
        direct.send(queue, str(number), {"n": Integer(number)})
    inbox = amqp.inbox(queue, Selector("n % 2 = 1"))
    inbox.link.remote_source.filter.next()
    assert list(inbox.link.remote_source.filter.get_object()) == ["selector"]
    assert contents(inbox.drain(10)) == ["1", "3", "5"]
    assert direct.consumer(queue).bodies(3) == ["0", "2", "4"]


@on_one_activemq
def test_selector_sees_properties_as_the_rules_leave_them(openwire_broker, start_gateway, direct, queue):
    properties = {"rename": {"tenantId": "tenant"}, "set": {"origin": "erp"}}
    rules = [{"match": {"destination": f"queue://{queue}"}, "properties": properties}]
    for tenant in "ab":
        direct.send(queue, tenant, {"tenantId": tenant})
    with ManualClient(start_gateway(openwire_broker.openwire_url, rules=rules).url) as client:
        [arrival] = client.inbox(queue, Selector("tenant = 'b'")).drain(5)
        assert arrival.message.properties == {"tenant": "b", "origin": "erp"}
        assert refusal(lambda: client.inbox(queue, Selector("origin = 'erp'"))).name == "amqp:invalid-field"


@on_one_activemq
def test_rules_hold_for_each_destination_of_a_wildcard_or_composite(openwire_broker, start_gateway, direct, queue):
    rules = [
        {"match": {"destination": f"queue://{queue}.>"}, "properties": {"rename": {"tenantId": "tenant"}}},
        {"match": {"destination": f"queue://{queue}.b.1"}, "properties": {"rename": {"zoneId": "zone"}}},
        {"match": {"destination": f"queue://{queue}.b.1"}, "address": f"queue://{queue}-alias"},
    ]
    with ManualClient(start_gateway(openwire_broker.openwire_url, rules=rules).url) as client:
        for source, name in ((f"{queue}.a.*", "a.1"), (f"{queue}.c,{queue}-alias", "b.1")):
            for tenant in "xy":
                direct.send(f"{queue}.{name}", tenant, {"tenantId": tenant})
            assert contents(client.inbox(source, Selector("tenant = 'y'")).fetch(1)) == ["y"]
        for source, selector in (
            (f"{queue}.b.*", "zone = 1"),
            (f"{queue}.b.*", "zoneId = 1"),
            (f"{queue}.c,{queue}-other", "tenant = 'y'"),
            (queue, "REGEX('y', tenant)"),
        ):
            assert refusal(partial(client.inbox, source, Selector(selector))).name == "amqp:invalid-field"
        assert client.inbox(f"{queue}.d.*", Selector("zone = 1")).drain(1) == []


@on_one_activemq
def test_sources_that_cannot_be_honoured_are_refused(amqp, queue):
    unknown = Filter({symbol("x"): Described(symbol("example:filter"), "y")})
    assert refusal(lambda: amqp.inbox(queue, Selector("n ="))).name == "amqp:invalid-field"
    assert refusal(lambda: amqp.inbox(queue, unknown)).name == "amqp:not-implemented"
    assert refusal(lambda: amqp.inbox(f"{queue}?consumer.exclusiv=true")).name == "amqp:not-implemented"
    assert refusal(lambda: amqp.receiver(f"topic://{queue}", capability="shared")).name == "amqp:not-implemented"
    assert refusal(lambda: amqp.inbox(f"{queue},topic://{queue}")).name == "amqp:not-implemented"
    assert amqp.inbox(queue).drain(1) == []


def test_no_local_drops_the_connections_own_messages(amqp, direct, queue):
    inbox = amqp.inbox(f"topic://{queue}", NO_LOCAL)
    amqp.sender(f"topic://{queue}").send(text("own"))
    direct.send(f"topic://{queue}", "other")
    assert contents(inbox.fetch(1)) == ["other"]


def test_exclusive_receiver_gets_everything(amqp, direct, queue):
    ordinary, exclusive = amqp.inbox(queue), amqp.inbox(f"{queue}?consumer.exclusive=true&consumer.priority=1")
    ordinary.link.flow(10)
    amqp.flush()
    direct.send_numbered(queue, 4)
    assert contents(exclusive.fetch(4)) == ["0", "1", "2", "3"]
    assert ordinary.drain(0) == []


def test_browser_consumes_nothing_and_drain_marks_its_end(amqp, direct, queue):
    assert amqp.inbox(queue, Copy()).drain(5) == []
    direct.send_numbered(queue, 40)
    browser = amqp.inbox(queue, Copy())
    arrivals = browser.drain(10) + browser.drain(100)
    assert contents(arrivals) == [str(number) for number in range(40)]
    arrivals[0].settle()
    arrivals[1].settle(Delivery.REJECTED)
    browser.close()
    assert direct.consumer(queue).bodies(40) == contents(arrivals)


@pytest.mark.parametrize("capability", [None, "temporary-topic"])
def test_amqp_requester_and_jms_responder(amqp, direct, queue, capability):
    replies = amqp.receiver(None, capability=capability)
    address = replies.link.remote_source.address
    assert address.startswith("temp-topic://" if capability else "temp-queue://")
    amqp.sender(queue).send(text("ping", reply_to=address, message_id=ulong(42)))
    request = direct.consumer(queue).receive()
    direct.send(request.java.getJMSReplyTo(), "pong", correlation_id=request.message_id)
    reply = replies.receive()
    assert (reply.content, reply.correlation_id, type(reply.correlation_id)) == ("pong", 42, ulong)
    replies.close()
    assert amqp.sender(None).transfer(text("late", to=address)).remote.condition.name == "amqp:not-found"


def test_dynamic_node_ends_with_its_connection(amqp_gateway, amqp):
    owner = ManualClient(amqp_gateway.url)
    address = owner.receiver(None).link.remote_source.address
    owner.connection.conn.close()
    owner.connection.wait(lambda: owner.connection.conn.state & Endpoint.REMOTE_CLOSED, timeout=5)
    amqp_gateway.wait_for_log("closed the connection")  # Proton stops waiting once its own Close is written
    assert amqp.sender(None).transfer(text("late", to=address)).remote.condition.name == "amqp:not-found"


def test_jms_requester_and_amqp_responder(amqp, direct, queue):
    temporary = direct.java.createTemporaryQueue()
    sent = direct.send(queue, "ping", reply_to=temporary)
    request = amqp.receiver(queue).receive()
    assert refusal(lambda: amqp.inbox(request.reply_to)).name == "amqp:unauthorized-access"
    amqp.sender(request.reply_to).send(text("named", correlation_id=request.message_id))
    amqp.sender(None).send(text("anonymous", to=request.reply_to))
    consumer = direct.consumer(temporary)
    reply = consumer.receive()
    assert (reply.body, reply.correlation_id, consumer.receive().body) == ("named", sent.getJMSMessageID(), "anonymous")
