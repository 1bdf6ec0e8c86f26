"""AMQP clients on an OpenWire broker: logging in, staying alive, and the ways a connection ends."""

import signal
import socket

import pytest
from proton import ConnectionException, Delivery, Endpoint, symbol
from proton.reactor import Container, DurableSubscription
from proton.utils import ConnectionClosed

from harness.amqp_manual import ManualClient, contents, counts, refusal, start, text
from harness.broker import LIMITED_PASSWORD, LIMITED_USER, PASSWORD
from harness.marks import on_one_activemq
from harness.process import HOST, free_port, wait_until


def named(url, container_id, **options):
    container = Container()
    container.container_id = container_id
    return ManualClient(url, container=container, **options)


def test_broker_judges_the_password(amqp_gateway):
    with pytest.raises(ConnectionException, match="unauthorized-access"):
        ManualClient(amqp_gateway.url, password="not-the-password")
    [line] = amqp_gateway.wait_for_log("password is invalid")
    assert "not-the-password" not in line


def test_rights_are_the_users_own(amqp_gateway, amqp, queue):
    amqp.sender(f"denied.{queue}").send(text("x"))
    with ManualClient(amqp_gateway.url, LIMITED_USER, LIMITED_PASSWORD) as limited:
        assert refusal(lambda: limited.sender(f"denied.{queue}")).name == "amqp:unauthorized-access"
        assert refusal(lambda: limited.inbox(f"denied.{queue}")).name == "amqp:unauthorized-access"
        anonymous = limited.sender(None)
        rejected = anonymous.transfer(text("x", to=f"denied.{queue}"))
        assert (rejected.remote_state, rejected.remote.condition.name) == (
            Delivery.REJECTED,
            "amqp:unauthorized-access",
        )
        anonymous.send(text("x", to=queue))
    assert len(amqp_gateway.log_lines("not authorized")) == 3


@pytest.mark.parametrize(
    "options", [{"allowed_mechs": "ANONYMOUS"}, {"sasl_enabled": False}], ids=["anonymous", "bare"]
)
def test_login_without_credentials_reaches_the_broker(amqp_gateway, direct, queue, options):
    with ManualClient(amqp_gateway.url, None, **options) as client:
        assert client.connection.conn.remote_properties["product"] == "jmsgate"
        client.sender(queue).send(text("x"))
    assert direct.consumer(queue).receive().body == "x"


def test_unreachable_broker_is_not_called_a_wrong_password(start_gateway):
    gateway = start_gateway(f"tcp://{HOST}:{free_port()}")
    with pytest.raises(ConnectionException, match="amqp:connection:forced.*cannot be reached"):
        ManualClient(gateway.url).idle(5)


@on_one_activemq
@pytest.mark.parametrize("greeting", [b"GET / HTTP/1.1\r\n\r\n", b"AMQP\x00\x00\x09\x01", b"AMQP\x02\x01\x00\x00"])
def test_other_protocols_are_told_which_one_is_spoken(amqp_gateway, greeting):
    with socket.create_connection((HOST, amqp_gateway.port), timeout=10) as stranger:
        stranger.sendall(greeting)
        assert stranger.makefile("rb").read() == b"AMQP\x03\x01\x00\x00"
    amqp_gateway.wait_for_log("does not speak AMQP 1.0")


def test_container_may_have_many_connections_unless_it_asks_to_be_sole(amqp_gateway, queue):
    sole = {"desired_capabilities": [symbol("sole-connection-for-container")]}
    with named(amqp_gateway.url, queue), named(amqp_gateway.url, queue) as second:
        second.sender(queue).send(text("x"))
        assert refusal(lambda: second.inbox(f"topic://{queue}", DurableSubscription())).name == "amqp:resource-locked"
        with pytest.raises(ConnectionException, match="amqp:invalid-field"):
            named(amqp_gateway.url, queue, **sole).idle(5)
    with named(amqp_gateway.url, queue, **sole) as successor:
        assert contents(successor.inbox(queue).fetch(1)) == ["x"]


@on_one_activemq
def test_gateway_keeps_the_clients_idle_time_out(amqp_gateway, queue):
    with ManualClient(amqp_gateway.url, heartbeat=0.6) as client:
        assert client.connection.conn.transport.remote_idle_timeout == 30
        client.idle(1.5)
        client.sender(queue).send(text("x"))


@on_one_activemq
def test_many_sessions_and_links(amqp, direct, queue):
    sessions = [amqp.connection.conn.session() for _ in range(20)]
    links = []
    for number, session in enumerate(sessions):
        session.open()
        links += [
            amqp.connection.container.create_sender(session, f"{queue}.{n}", name=f"{number}-{n}") for n in range(15)
        ]
    amqp.connection.wait(lambda: all(link.credit for link in links))
    deliveries = []
    for link in links:
        deliveries.append(link.delivery("1"))
        link.stream(text(link.name).encode())
        link.advance()
    amqp.connection.wait(lambda: all(delivery.remote_state == Delivery.ACCEPTED for delivery in deliveries))
    for session in sessions:
        session.close()
    amqp.connection.wait(lambda: all(session.state & Endpoint.REMOTE_CLOSED for session in sessions))
    amqp.sender(f"{queue}.3").send(text("last"))
    assert direct.consumer(f"{queue}.3").bodies(21) == [*(f"{number}-3" for number in range(20)), "last"]


@on_one_activemq
def test_lost_broker_closes_the_connection_with_no_verdict_on_sends(openwire_broker, start_proxy, start_gateway, queue):
    proxy = start_proxy(openwire_broker.ports["tcp"])
    with ManualClient(start_gateway(proxy.url("tcp")).url) as client:
        sender = client.sender(queue)
        proxy.hold_replies()
        delivery = start(sender, text("x"))
        client.idle()
        assert not delivery.settled
        proxy.cut()
        with pytest.raises(ConnectionClosed, match="amqp:connection:forced"):
            client.idle(10)
        assert not delivery.remote_state


@on_one_activemq
def test_outcome_is_awaited_after_the_client_has_gone(openwire_broker, start_proxy, start_gateway, direct, queue):
    upstream = start_proxy(openwire_broker.ports["tcp"])
    gateway = start_gateway(upstream.url("tcp"))
    downstream = start_proxy(gateway.port)
    message = text("x", properties={"MessageDeduplicationId": "one"})
    with ManualClient(downstream.url("amqp")) as first:
        sender = first.sender(queue)
        upstream.hold_replies()
        start(sender, message)
        first.flush()
        consumer = direct.consumer(queue)
        assert consumer.receive().body == "x"
        downstream.cut()
        first.notice_loss()
    upstream.release()
    with ManualClient(gateway.url) as second:
        second.sender(queue).send(message)
    assert consumer.poll() is None
    assert gateway.metric("jmsgate_duplicates_dropped_total") == 1


def test_lost_client_counts_as_a_failed_delivery(amqp_gateway, amqp, start_proxy, direct, queue):
    direct.send_numbered(queue, 3)
    proxy = start_proxy(amqp_gateway.port)
    with ManualClient(proxy.url("amqp")) as doomed:
        doomed.inbox(queue).fetch(2)
        proxy.cut()
        doomed.notice_loss()
    amqp_gateway.wait_for_log("went away")
    again = amqp.inbox(queue).fetch(3)
    assert (contents(again), counts(again)) == (["0", "1", "2"], [1, 1, 0])


@on_one_activemq
def test_stopping_finishes_sends_and_moves_the_client_on(openwire_broker, start_proxy, start_gateway, direct, queue):
    proxy = start_proxy(openwire_broker.ports["tcp"])
    gateway = start_gateway(proxy.url("tcp"))
    with ManualClient(gateway.url) as client:
        sender = client.sender(queue)
        proxy.hold_replies()
        deliveries = [start(sender, text(str(number))) for number in range(50)]
        client.flush()
        gateway.process.signal(signal.SIGTERM)
        client.idle(0.5)
        proxy.release()
        with pytest.raises(ConnectionClosed, match="amqp:connection:forced"):
            client.idle(10)
        assert {delivery.remote_state for delivery in deliveries} == {Delivery.ACCEPTED}
    wait_until(lambda: gateway.process.child.poll() == 0, "the gateway to exit")
    assert direct.consumer(queue).bodies(50) == [str(number) for number in range(50)]


@on_one_activemq
def test_trace_shows_both_protocols_without_secrets(openwire_broker, start_gateway, queue):
    gateway = start_gateway(openwire_broker.openwire_url, options=["--log-level", "trace"])
    with ManualClient(gateway.url) as client:
        client.sender(queue).send(text("secret-body", properties={"k": "secret-value"}))
        assert contents(client.inbox(queue).fetch(1)) == ["secret-body"]
    assert gateway.log_lines("@transfer") and gateway.log_lines(f"ConnectionInfo.*client_ip='tcp://{HOST}:")
    assert not gateway.log_lines(f"secret-body|secret-value|{PASSWORD}")
