"""Past each stated limit comes a refusal that names it, and the gateway goes on serving."""

import contextlib
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from proton import Connection, Endpoint, Transport

from harness.amqp import AmqpClient
from harness.amqp_message import AmqpMessage, value
from harness.broker import unique
from harness.driver import JavaError
from harness.jms import CLIENT_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE, TRANSACTED, Consumer
from harness.process import wait_for_standstill
from harness.ways import both_listeners


def check_serving(session):
    queue = unique()
    session.send(queue, "within the limits")
    assert session.consumer(queue).receive().body == "within the limits"


@both_listeners
@pytest.mark.parametrize(
    ("option", "size", "cause"),
    [
        ("--max-message-size", 400_000, r"limit of \d+"),
        ("--max-connection-memory", 4_000_000, "no memory"),
        ("--max-memory", 4_000_000, "no memory"),
    ],
)
def test_one_message(way, queue, option, size, cause):
    gateway = way.gateway(options=[option, "256KiB" if size < 10**6 else "2MiB"])
    with pytest.raises(JavaError, match=cause):
        way.session(gateway).send_numbered(queue, 1, size=size)
    check_serving(way.session(gateway))
    assert way.drain(gateway, queue) == []


@pytest.mark.parametrize("way", ["artemis-amqp"], indirect=True)
def test_inflated_size(way, queue):
    gateway = way.gateway(options=["--max-message-size", "256KiB"])
    session = way.client.session(f"{gateway.url}?jms.useCompression=true")
    with pytest.raises(JavaError, match="262144"):
        session.send_numbered(queue, 1, size=10_000_000)
    check_serving(session)


@both_listeners
def test_transaction_size(way, queue):
    gateway = way.gateway(options=["--max-transaction-size", "100KiB"])
    session = way.session(gateway, TRANSACTED)
    with pytest.raises(JavaError, match="limit of 102400 bytes"):
        session.send_numbered(queue, 5, size=30_000)
        session.commit()
    assert way.drain(gateway, queue) == []


@both_listeners
def test_links(way, queue):
    session = way.session(way.gateway(options=["--max-links", "4"]))
    consumers = []
    with pytest.raises(JavaError, match="may have (at most )?4 "):
        for _ in range(5):
            consumers.append(session.consumer(queue))
    for consumer in consumers:
        consumer.close()
    check_serving(session)


@both_listeners
def test_unacknowledged_messages(way, queue):
    """An OpenWire consumer is closed, and an AMQP one waits, as it would for credit. Nothing is lost."""
    gateway = way.gateway(options=["--max-unacknowledged", "5"])
    way.session(gateway).send_numbered(queue, 8)
    session = way.session(gateway, CLIENT_ACKNOWLEDGE)
    consumer = session.consumer(queue)
    if way.scheme == "amqp":
        assert "at most 5 unacknowledged" in str(session.connection.next_error())
    else:
        assert len(consumer.bodies(5)) == 5
        assert consumer.poll() is None
    session.connection.close()
    assert sorted(way.drain(way.gateway(), queue)) == list("01234567")


def fill_with_prefetch(way, gateway, consumers_first):
    """Six idle consumers, whose 1,000 messages each would take three times a limit of 8 MiB."""
    queues, filler, session = [unique() for _ in range(6)], way.session(way.gateway()), way.session(gateway)
    consumers = [session.consumer(queue) for queue in queues] if consumers_first else []
    for queue in queues:
        filler.send_numbered(queue, 1000, size=1000, persistent=False)
    consumers = consumers or [session.consumer(queue) for queue in queues]
    gateway.wait_for_log("memory is full|gets no more until it settles")
    wait_for_standstill(lambda: gateway.metric("jmsgate_messages_total"))
    return session, consumers


@both_listeners
@pytest.mark.parametrize("consumers_first", [False, True])
@pytest.mark.parametrize("option", ["--max-connection-memory", "--max-memory"])
def test_idle_consumers_prefetch_less_while_memory_is_full(way, option, consumers_first):
    gateway = way.gateway(options=[option, "8MiB"])
    session, consumers = fill_with_prefetch(way, gateway, consumers_first)
    # An AMQP consumer's first window is already as large as its prefetch.
    assert gateway.metric("jmsgate_messages_total") < 6000 or (way.scheme, option) == ("tcp", "--max-memory")
    check_serving(way.session(gateway))
    with ThreadPoolExecutor(len(consumers)) as pool:
        assert list(pool.map(lambda consumer: consumer.count_numbered(1000), consumers)) == [1000] * len(consumers)
    assert session.connection.next_error(0) is None


@pytest.mark.parametrize("way", ["artemis-amqp"], indirect=True)
def test_lazy_acknowledgers_and_transactions_go_on_while_memory_is_full(way):
    gateway, lazy, transacted, topic = way.gateway(options=["--max-memory", "8MiB"]), unique(), unique(), unique()
    fill_with_prefetch(way, gateway, consumers_first=False)
    session = way.client.connect(gateway.url, client_id=topic).session(DUPS_OK_ACKNOWLEDGE)
    subscriber = session.java.createDurableSubscriber(session.destination(f"topic://{topic}"), "lazy")
    optimised = way.client.session(f"{gateway.url}?jms.optimizeAcknowledge=true").consumer(lazy)
    sender = way.session(gateway, TRANSACTED)
    for destination in (lazy, transacted, f"topic://{topic}"):
        sender.send_numbered(destination, 100, size=1000)
    sender.commit()
    for consumer in (optimised, Consumer(session.driver, subscriber), session.consumer(transacted)):
        assert consumer.count_numbered(100) == 100


@pytest.mark.parametrize("way", ["artemis-amqp"], indirect=True)
def test_unacknowledged_messages_count_as_memory(way, queue):
    count = 2000
    way.session(way.gateway()).send_numbered(queue, count, persistent=False)
    gateway = way.gateway(options=["--max-connection-memory", "1MiB"])
    session = way.client.session(f"{gateway.url}?jms.prefetchPolicy.all=20", CLIENT_ACKNOWLEDGE)
    session.consumer(queue).listen()
    assert "--max-connection-memory" in str(session.connection.next_error())
    session.connection.close()
    assert len(way.drain(way.gateway(), queue)) == count


@both_listeners
def test_name_length(way):
    session = way.session(way.gateway())
    with pytest.raises(JavaError, match="1024 bytes"):
        session.send("q" * 1025, "text")
    check_serving(session)


@pytest.mark.parametrize("way", ["artemis-amqp"], indirect=True)
def test_waiting_logins(way):
    """Java logs in only when a connection is first used."""
    gateway = way.gateway(options=["--login-timeout", "2s", "--max-waiting-logins", "1"])
    unused = [way.client.factory(gateway.url).createConnection() for _ in range(2)]
    gateway.wait_for_log("did not log in within 2000 ms")
    served = 0
    for connection in unused:
        with contextlib.suppress(JavaError):
            connection.start()
            served += 1
        with contextlib.suppress(JavaError):
            connection.close()
    assert served == 1


def test_nesting(brokers, start_gateway, queue):
    gateway = start_gateway(brokers("activemq6").openwire_url)
    deep = "bottom"
    for _ in range(40):
        deep = {"inner": deep}
    with AmqpClient(gateway.url) as client:
        sender = client.sender(queue)
        assert "nest" in sender.transfer(AmqpMessage(value(deep))).remote.condition.description
        sender.send(AmqpMessage(value({"inner": {"inner": "bottom"}})))


@pytest.mark.parametrize(("detaches", "closed"), [(False, True), (True, False)])
def test_refused_links_that_the_client_leaves_attached(brokers, start_gateway, detaches, closed):
    gateway = start_gateway(brokers("activemq6").openwire_url, options=["--max-links", "1"])
    connection, transport = Connection(), Transport()
    transport.bind(connection)
    connection.open()
    session = connection.session()
    session.open()
    with socket.create_connection(("127.0.0.1", gateway.port), 15) as wire:
        for batch in range(12):
            links = [session.receiver(f"link-{batch}-{number}") for number in range(100)]
            for link in links:
                link.source.address = "no?such=option"
                link.open()
            while not (links[-1].state | connection.state) & Endpoint.REMOTE_CLOSED:
                while (size := transport.pending()) > 0:
                    wire.sendall(transport.peek(size))
                    transport.pop(size)
                transport.push(wire.recv(transport.capacity()))
            for link in links if detaches else ():
                link.close()
    assert bool(connection.state & Endpoint.REMOTE_CLOSED) == closed
    assert not closed or "1000 refused or ended links" in connection.remote_condition.description
