"""Listeners, dialling, limits and draining."""

import resource
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from proton.handlers import MessagingHandler
from proton.reactor import Container

from harness.driver import JavaError
from harness.paths import gateway_binary
from harness.process import HOST, Process, free_port, wait_until
from harness.program import dial, is_greeted, listeners, serving
from harness.proxy import Proxy

NOWHERE = "amqp://127.0.0.1:1"
PROXY_V2 = b"\r\n\r\n\0\r\nQUIT\n"


@pytest.fixture
def artemis(brokers):
    return brokers("artemis")


def round_trip(session, queue):
    session.send(queue, "there and back")
    consumer = session.consumer(queue)
    assert consumer.receive().body == "there and back"
    consumer.close()


def test_a_dead_upstream_is_passed_over_for_one_found_by_name(artemis, start_gateway, jms, queue):
    gateway = start_gateway(NOWHERE, options=["--upstream", artemis.amqp_url.replace(HOST, "localhost")])
    for _ in range(2):
        round_trip(jms.session(gateway.url), queue)
    assert len(gateway.log_lines(f"now using amqp://localhost:.* after {NOWHERE}: Connection refused")) == 1


def test_a_failover_client_follows_the_gateway_to_the_next_upstream(artemis, start_gateway, jms, queue):
    with Proxy(artemis.ports["amqp"]) as first:
        gateway = start_gateway(f"{first.url('amqp')},{artemis.amqp_url}")
        session = jms.session(f"failover:({gateway.url})")
        session.send(queue, "before")
        assert first.connections == 1
    session.send(queue, "after")
    assert session.consumer(queue).bodies(2) == ["before", "after"]


def test_an_upstream_that_takes_no_connection_times_out(artemis, start_gateway, jms, queue):
    with socket.create_server((HOST, 0), backlog=0) as full, dial(full.getsockname()[1]):
        upstreams = f"amqp://{HOST}:{full.getsockname()[1]},{artemis.amqp_url}"
        gateway = start_gateway(upstreams, options=["--connect-timeout", "500ms"])
        round_trip(jms.session(gateway.url), queue)
    assert gateway.log_lines("no answer in time")


def sasl_frame(body):
    return struct.pack(">IBBH", 8 + len(body), 2, 1, 0) + body


RABBITMQ_3_OPEN = b"\0\x53\x10\xc0\x34\x0a\xa1\1b" + b"\x40" * 8
RABBITMQ_3_OPEN += b"\xc1\x26\4\xa3\7product\xa1\x08RabbitMQ\xa3\7version\xa1\x073.10.25"


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([b"AMQP\0\0\x09\1"], "speaks only AMQP 0-9-1"),
        (
            [
                b"AMQP\3\1\0\0" + sasl_frame(b"\0\x53\x40\xc0\x08\1\xa3\5PLAIN"),
                sasl_frame(b"\0\x53\x44\xc0\3\1\x50\0"),
                b"AMQP\0\1\0\0" + struct.pack(">IBBH", 8 + len(RABBITMQ_3_OPEN), 2, 0, 0) + RABBITMQ_3_OPEN,
            ],
            "RabbitMQ 3.10.25, and the gateway needs 4",
        ),
    ],
    ids=["without its plug-in", "with it"],
)
def test_rabbitmq_3_is_named_as_the_cause(start_gateway, jms, replies, cause):
    def answer(server):
        with server.accept()[0] as wire:
            for reply in [*replies, b""]:
                wire.recv(4096)
                wire.sendall(reply)

    with socket.create_server((HOST, 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(20)
        gateway = start_gateway(f"amqp://{HOST}:{server.getsockname()[1]}")
        pool.submit(answer, server)
        with pytest.raises(JavaError, match=cause):
            jms.connect(gateway.url)


class NeverDrains(MessagingHandler):
    """A broker that attaches any link, and sends nothing."""

    def on_link_opening(self, event):
        event.link.source.copy(event.link.remote_source)

    def on_transport_closed(self, event):
        event.container.stop()


def test_a_consumer_closes_on_a_broker_that_ignores_drains(start_gateway, jms, queue):
    broker, port = Container(NeverDrains()), free_port()
    broker.listen(f"{HOST}:{port}")
    threading.Thread(target=broker.run, daemon=True).start()
    gateway = start_gateway(f"amqp://{HOST}:{port}", options=["--broker-timeout", "5s"])
    session = jms.connect(gateway.url, None, None).session()
    consumer = session.consumer(queue)
    assert consumer.poll(0.2) is None
    consumer.close()
    assert session.consumer(queue).poll(0.05) is None


def test_an_upstream_that_accepts_and_says_nothing_is_passed_over(artemis, start_gateway, jms):
    with socket.create_server((HOST, 0)) as hung:
        upstreams = f"amqp://{HOST}:{hung.getsockname()[1]},{artemis.amqp_url}"
        gateway = start_gateway(upstreams, options=["--broker-timeout", "2s"])
        jms.connect(f"failover:({gateway.url})")
    assert gateway.log_lines("does not answer; trying")


def test_ipv6_on_both_sides(tmp_path, artemis, jms, queue):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    mapped = artemis.amqp_url.replace(HOST, f"[::ffff:{HOST}]")
    command = ("run", "--listen", "tcp://[::1]:0", "--upstream", mapped, "--state-dir", tmp_path)
    with serving(tmp_path / "log", gateway_binary(), *command) as process:
        round_trip(jms.connect(listeners(process)["default"], None, None).session(), queue)
        jms.close()
    assert " [::1]:" in process.log


def test_the_connection_limit_refuses_at_once(start_gateway):
    gateway = start_gateway(NOWHERE, options=["--max-connections", 3])
    wait_until(lambda: gateway.metric("jmsgate_connections_accepted_total"), "the start-up probe")
    wait_until(lambda: gateway.metric("jmsgate_connections") == 0, "the start-up probe to end")
    with ExitStack() as stack:
        assert [is_greeted(stack.enter_context(dial(gateway.port))) for _ in range(5)] == [True] * 3 + [False] * 2
    assert len(gateway.log_lines("max_connections")) == 1
    assert gateway.metric("jmsgate_refusals_total", cause="limit") == 2
    wait_until(lambda: gateway.metric("jmsgate_connections") == 0, "the clients to go")
    with dial(gateway.port) as client:
        assert is_greeted(client)


def test_running_out_of_descriptors_is_survived(artemis, start_gateway, jms, queue):
    gateway = start_gateway(artemis.amqp_url)
    session = jms.session(gateway.url)
    _, most = resource.prlimit(gateway.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(gateway.process.pid, resource.RLIMIT_NOFILE, (48, most))
    with ExitStack() as stack:
        greeted = [is_greeted(stack.enter_context(dial(gateway.port))) for _ in range(60)]
        assert greeted[0] and not greeted[-1]
        round_trip(session, queue)
        with pytest.raises(JavaError):
            jms.connect(gateway.url)
    assert gateway.log_lines("Too many open files")
    wait_until(lambda: gateway.metric("jmsgate_connections") == 1, "the clients to go")
    round_trip(jms.session(gateway.url), queue)


def test_a_low_descriptor_limit_leaves_room_for_the_brokers_sockets(tmp_path):
    port = free_port()
    command = ("run", "--listen", f"tcp://{HOST}:{port}", "--upstream", NOWHERE, "--state-dir", tmp_path, "--workers=1")
    with serving(tmp_path / "log", "prlimit", "--nofile=32:64", gateway_binary(), *command) as process:
        with ExitStack() as stack:
            admitted = sum(is_greeted(stack.enter_context(dial(port))) for _ in range(40))
        assert 16 <= admitted < 32
    assert "ulimit -n" in process.log


@pytest.mark.parametrize("upstream", [NOWHERE, "tcp://127.0.0.1:1"])
def test_health_probes_are_quiet(start_gateway, upstream):
    gateway = start_gateway(upstream)
    dial(gateway.port).close()
    with dial(gateway.port) as abrupt:
        abrupt.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    wait_until(lambda: gateway.metric("jmsgate_connections_accepted_total") >= 3, "the probes")
    wait_until(lambda: gateway.metric("jmsgate_connections") == 0, "the probes to end")
    assert gateway.metric("jmsgate_refusals_total") == 0
    assert not gateway.log_lines(r"#\d")


def test_proxy_headers(start_gateway):
    gateway = start_gateway(NOWHERE, options=["--proxy-protocol", "--handshake-timeout", "1s"])
    addresses = socket.inet_pton(socket.AF_INET6, "2001:db8::7") + bytes(16) + struct.pack(">HH", 40000, 61616)
    with dial(gateway.port, PROXY_V2 + b"\x21\x21" + struct.pack(">H", len(addresses)) + addresses) as client:
        assert is_greeted(client)
        assert '"address":"[2001:db8::7]:40000"' in gateway.get("/connections")[1]
    with dial(gateway.port, PROXY_V2 + b"\x20\0\0\0") as health_check:
        assert is_greeted(health_check)
    with dial(gateway.port, b"PROXY TCP4") as slow:
        assert not is_greeted(slow)
    assert not gateway.log_lines(r"#\d")
    with dial(gateway.port, b"\0\0\1\0\1ActiveMQ") as direct:
        assert not is_greeted(direct)
    gateway.wait_for_log("warning .* expects a PROXY protocol header")


def test_last_bytes_arrive_although_input_is_unread(start_gateway):
    gateway = start_gateway("tcp://127.0.0.1:1")
    with dial(gateway.port, b"AMQP\0\0\x09\x01" + bytes(8_000_000)) as client, client.makefile("rb") as answer:
        assert answer.read().startswith(b"AMQP\3\1\0\0")


@pytest.mark.parametrize("sending", ["jms.alwaysSyncSend=true", "jms.useAsyncSend=true"])
def test_a_rolling_restart_loses_and_duplicates_nothing(artemis, start_gateway, jms, queue, sending):
    gateways = [start_gateway(artemis.amqp_url) for _ in range(2)]
    session = jms.session(f"failover:({gateways[0].url},{gateways[1].url})?{sending}")

    def restart_whichever_is_in_use():
        for _ in range(3):
            busy = wait_until(lambda: [g for g in gateways if g.metric("jmsgate_messages_total")], "sends")
            busy[0].restart()

    batches, size = 0, 200
    with ThreadPoolExecutor() as pool:
        restarts = pool.submit(restart_whichever_is_in_use)
        while not restarts.done():
            session.send_numbered(queue, size)
            batches += 1
        restarts.result()
    session.connection.close()

    consumer = jms.session(gateways[0].url).consumer(queue)
    for _ in range(batches):
        assert consumer.count_numbered(size) == size
    assert consumer.poll() is None


def test_sends_wait_while_the_broker_still_holds_the_client_id(artemis, start_gateway, jms, queue):
    with Proxy(artemis.ports["amqp"]) as broker:
        old, new = start_gateway(broker.url("amqp")), start_gateway(artemis.amqp_url)
        url = f"failover:({old.url},{new.url})?randomize=false&jms.useAsyncSend=true"
        session = jms.connect(url, client_id=queue).session()
        producer = session.producer(queue)
        broker.hold_requests()
        old.process.child.terminate()
        wait_until(lambda: queue in new.get("/connections")[1], "the client to move on")
        producer.send(session.message("sent meanwhile"))
        time.sleep(1)  # longer than a refused login keeps its socket
        assert not new.log_lines("logged in")
    assert jms.session(new.url).consumer(queue).receive().body == "sent meanwhile"


def test_draining_ends_in_time_although_the_broker_is_stuck(artemis, start_gateway, jms, queue):
    with Proxy(artemis.ports["amqp"]) as broker:
        gateway = start_gateway(broker.url("amqp"), options=["--drain-timeout", "2s"])
        session = jms.session(gateway.url)
        session.send(queue, "confirmed")
        broker.hold_replies()
        stuck = session.producer(queue).later("send", session.message("stuck"))
        wait_until(lambda: '"backlog":1' in gateway.get("/connections")[1], "the send")
        gateway.process.child.terminate()
        gateway.wait_for_log("stopping")
        assert gateway.get("/readyz") == (503, "default: the gateway is stopping\n")
        with pytest.raises(ConnectionRefusedError):
            dial(gateway.port)
        assert gateway.process.child.wait(10) == 0
    with pytest.raises(JavaError):
        stuck.result(10)


def test_a_successor_on_the_same_address_waits_for_the_state_folder(tmp_path, artemis, start_gateway, jms, queue):
    with Proxy(artemis.ports["amqp"]) as broker:
        old = start_gateway(broker.url("amqp"))
        session = jms.session(f"failover:({old.url})")
        session.send(queue, "first")
        broker.hold_replies()
        sent = session.producer(queue).later("send", session.message("second"))
        wait_until(lambda: '"backlog":1' in old.get("/connections")[1], "the send")
        old.process.child.terminate()
        old.wait_for_log("stopping")
        command = ("run", "--listen", old.url, "--upstream", broker.url("amqp"), "--state-dir", old.state_dir)
        new = Process((gateway_binary(), *command), tmp_path / "log")
        try:
            new.wait_ready(lambda: "waiting for the gateway" in new.log, 30)
            broker.release()
            sent.result(30)
            session.send(queue, "third")
            assert session.consumer(queue).bodies(3) == ["first", "second", "third"]
            jms.close()
        finally:
            assert new.terminate() == 0, new.log
