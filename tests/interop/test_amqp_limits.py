"""AMQP clients on an OpenWire broker: limits, time-outs, and clients that do not wait for answers."""

import json
import socket
import struct

import pytest
from proton import ConnectionException, Data, Described, symbol, uint, ulong

from harness.amqp_manual import ManualClient, refusal, start, text
from harness.amqp_message import AmqpMessage, data
from harness.broker import PASSWORD, USER
from harness.marks import on_one_activemq
from harness.process import HOST

pytestmark = on_one_activemq
OPEN, BEGIN, ATTACH, TRANSFER, TARGET, SASL_INIT = 0x10, 0x11, 0x12, 0x14, 0x29, 0x41
SASL_HEADER, AMQP_HEADER = b"AMQP\x03\x01\x00\x00", b"AMQP\x00\x01\x00\x00"


def frame(code, fields, payload=b""):
    codec = Data()
    codec.put_object(Described(ulong(code), fields))
    body = bytes(codec.encode()) + payload
    return struct.pack(">IBBH", 8 + len(body), 2, code == SASL_INIT, 0) + body


def login(password, container):
    """Everything up to a session's begin, with no wait for any answer."""
    sasl = SASL_HEADER + frame(SASL_INIT, [symbol("PLAIN"), f"\0{USER}\0{password}".encode()])
    return sasl + AMQP_HEADER + frame(OPEN, [container]) + frame(BEGIN, [None, uint(0), uint(100), uint(100)])


def attach(queue):
    target = Described(ulong(TARGET), [queue])
    return frame(ATTACH, ["link", uint(0), False, None, None, None, target, None, None, uint(0)])


def read_until(client, wanted):
    heard = b""
    while wanted not in heard and (piece := client.recv(65536)):
        heard += piece
    return heard


@pytest.mark.parametrize("password", [PASSWORD, "wrong"])
def test_pipelined_frames_wait_for_the_login(amqp_gateway, queue, password):
    with socket.create_connection((HOST, amqp_gateway.port), timeout=10) as client:
        client.sendall(login(password, queue) + attach(queue))
        assert (queue.encode() in read_until(client, queue.encode())) == (password == PASSWORD)


def test_transfer_without_credit_detaches_the_link(amqp_gateway, direct, queue):
    transfer = frame(TRANSFER, [uint(0), uint(0), b"tag", uint(0)], text("x").encode())
    with socket.create_connection((HOST, amqp_gateway.port), timeout=10) as client:
        client.sendall(login(PASSWORD, queue))
        read_until(client, bytes([0x00, 0x53, BEGIN]))
        client.sendall(attach(queue) + transfer)
        assert b"without credit" in read_until(client, b"without credit")
    assert direct.consumer(queue).poll() is None


def test_client_that_does_not_log_in_is_dropped(openwire_broker, start_gateway):
    gateway = start_gateway(openwire_broker.openwire_url, options=["--login-timeout", "200ms"])
    with socket.create_connection((HOST, gateway.port), timeout=10) as client:
        client.sendall(SASL_HEADER)
        assert b"PLAIN" in client.makefile("rb").read()
    gateway.wait_for_log("login did not finish")


def test_broker_that_does_not_answer_is_given_up(openwire_broker, start_proxy, start_gateway, queue):
    proxy = start_proxy(openwire_broker.ports["tcp"])
    with ManualClient(start_gateway(proxy.url("tcp"), options=["--broker-timeout", "1500ms"]).url) as client:
        proxy.hold_replies()
        with pytest.raises(ConnectionException, match="amqp:connection:forced.*did not answer"):
            client.sender(queue)


def test_link_past_the_limit_is_refused(openwire_broker, start_gateway, queue):
    with ManualClient(start_gateway(openwire_broker.openwire_url, options=["--max-links", "2"]).url) as client:
        first = client.sender(queue)
        client.inbox(queue)
        assert refusal(lambda: client.sender(queue)).name == "amqp:resource-limit-exceeded"
        first.close()
        client.sender(queue).send(text("x"))


def test_stalled_broker_slows_the_sender(openwire_broker, start_proxy, start_gateway, queue):
    proxy = start_proxy(openwire_broker.ports["tcp"])
    gateway = start_gateway(proxy.url("tcp"), options=["--max-connection-memory", "8MiB"])
    with ManualClient(gateway.url) as client:
        sender = client.sender(f"topic://{queue}")
        proxy.hold_requests()
        deliveries = [start(sender, AmqpMessage(data(bytes(200_000)))) for _ in range(300)]
        client.idle(0.5)
        assert not any(delivery.settled for delivery in deliveries)
        proxy.release()
        sender.wait(lambda: deliveries[-1].settled)
        assert not any(delivery.remote.condition for delivery in deliveries)


def test_status_and_metrics_show_the_connection(amqp_gateway, amqp, queue):
    amqp.sender(queue).send(text("x"))
    amqp.inbox(queue).fetch(1)
    shown = json.dumps(json.loads(amqp_gateway.get("/connections")[1]))
    assert f'"user": "{USER}"' in shown and f'"producers": [{{"destination": "queue://{queue}"}}]' in shown
    assert f'"consumers": [{{"destination": "queue://{queue}", "unacknowledged": 1}}]' in shown
    assert amqp_gateway.metric("jmsgate_messages_total") == 2
