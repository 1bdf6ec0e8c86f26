"""AMQP frames out of order, or with fields that Proton would trip over, end their own connection and harm no other.

JMSGATE_DISORDER=N plays N seeded conversations instead of the usual 300.
"""

import contextlib
import os
import random
import select
import socket
import struct

import pytest
from proton import Data, Described, symbol, uint, ulong, ushort

from harness.amqp import AmqpClient
from harness.amqp_message import AmqpMessage, value
from harness.broker import PASSWORD, USER
from harness.process import HOST, wait_until

OPEN, BEGIN, ATTACH, FLOW, TRANSFER, DISPOSITION, DETACH, END, CLOSE = range(0x10, 0x19)
ACCEPTED, REJECTED, RELEASED, MODIFIED, SOURCE, TARGET = range(0x24, 0x2A)
COORDINATOR, DECLARE, SASL_INIT, VALUE = 0x30, 0x31, 0x41, 0x77
WINDOW = uint(1000)


def described(code, *fields):
    return Described(ulong(code), list(fields))


def encode(item):
    data = Data()
    data.put_object(item)
    return bytes(data.encode())


def framed(body, channel=0, sasl=False):
    return struct.pack(">IBBH", 8 + len(body), 2, sasl, channel) + body


def frame(code, *fields, channel=0, payload=b""):
    return framed(encode(described(code, *fields)) + payload, channel, code == SASL_INIT)


def listed(code, *encoded):
    items = b"".join(encoded)
    return bytes([0, 0x53, code, 0xD0]) + struct.pack(">II", len(items) + 4, len(encoded)) + items


def begin(channel, answering=None):
    return frame(BEGIN, None if answering is None else ushort(answering), uint(0), WINDOW, WINDOW, channel=channel)


def attach(channel, handle, name, receives, address):
    target = described(TARGET, address) if address else described(COORDINATOR)
    fields = name, uint(handle), receives, None, None, described(SOURCE, address), target, None, None, uint(0)
    return frame(ATTACH, *fields, channel=channel)


def attach_with(node_properties):
    """For values that Proton's encoder does not write. The gateway's answer repeats them."""
    target = listed(TARGET, *map(encode, ["q", None, None, None, None]), node_properties)
    return framed(listed(ATTACH, *map(encode, ["a", uint(0), False, None, None, None]), target))


@contextlib.contextmanager
def conversation(gateway, name):
    with socket.create_connection((HOST, gateway.port), 15) as wire:
        wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        wire.sendall(b"AMQP\3\1\0\0" + frame(SASL_INIT, symbol("PLAIN"), f"\0{USER}\0{PASSWORD}".encode()))
        read_until(wire, b"\0\x53\x44")
        wire.sendall(b"AMQP\0\1\0\0" + frame(OPEN, name) + begin(0))
        read_until(wire, b"\0\x53\x11")
        yield wire


def read_until(wire, wanted):
    heard = b""
    while wanted not in heard:
        heard += wire.recv(65536) or pytest.fail(f"the gateway closed after {heard!r}")
    return heard


class Babbler:
    """Keeps to its channels, handles and delivery ids most of the time, so that a conversation gets somewhere."""

    def __init__(self, seed, queue):
        self.chance, self.queue = random.Random(seed), queue
        self.handles, self.transfers = {0: set()}, {0: 0}

    def either(self, odds=0.5):
        return self.chance.random() < odds

    def pick(self, legal, others):
        return self.chance.choice(sorted(legal) if legal and self.either(0.97) else others)

    def begin(self, _channel, _handle):
        channel = self.pick({0, 1, 2} - self.handles.keys(), [0, 1, 40000])
        self.handles[channel], self.transfers[channel] = set(), 0
        return begin(channel, self.pick([None], [0, 1]))

    def end(self, channel, _handle):
        self.handles.pop(channel, None)
        return frame(END, channel=channel)

    def attach(self, channel, _handle):
        taken = self.handles.get(channel, set())
        handle = self.pick({0, 1, 2, 3} - taken, [0, 1, 2**32 - 2, 2**32 - 1])
        taken.add(handle)
        address = self.chance.choice([self.queue, self.queue, self.queue, "no?such", None])
        return attach(channel, handle, self.pick([str(handle)], "01"), self.either(), address)

    def detach(self, channel, handle):
        self.handles.get(channel, set()).discard(handle)
        return frame(DETACH, uint(handle), self.either(), channel=channel)

    def flow(self, channel, handle):
        window, credit = self.pick([WINDOW], [uint(0)]), uint(self.chance.choice([0, 3, 3, 2**32 - 1]))
        link = uint(handle), uint(self.pick([0], [5, 2**31])), credit, None, self.either()
        return frame(FLOW, uint(0), window, uint(0), WINDOW, *link, channel=channel)

    def transfer(self, channel, handle):
        number, settled, more, aborted = (
            self.transfers.get(channel, 0),
            self.either(),
            self.either(0.2),
            self.either(0.1),
        )
        self.transfers[channel] = number + (aborted or not more)
        number = self.pick([uint(number)], [None, uint(number + 1)])
        body = self.chance.choice(["text", "text", described(DECLARE)])
        fields = uint(handle), number, b"tag", uint(0), settled, more, None, None, None, aborted
        return frame(TRANSFER, *fields, channel=channel, payload=encode(Described(ulong(VALUE), body)))

    def disposition(self, channel, _handle):
        outcome = self.chance.choice([None, *map(described, [ACCEPTED, REJECTED, RELEASED, MODIFIED])])
        return frame(DISPOSITION, self.either(), uint(0), uint(9), self.either(), outcome, channel=channel)

    def any_frame(self):
        channel = self.pick(self.handles, [0, 1])
        handles = self.handles.get(channel)
        weights = {self.begin: 1, self.end: 1, self.attach: 4, self.detach: 2, self.flow: 4, self.transfer: 8}
        weights[self.disposition] = 4
        speak = self.chance.choices(list(weights), list(weights.values()))[0]
        if not handles and self.either(0.9):
            speak = self.begin if handles is None else self.attach
        return speak(channel, self.pick(handles, [0, 1]))


def send_in_pieces(wire, frames, piece):
    stream = b"".join(frames)
    for start in range(0, len(stream), piece):
        wire.sendall(stream[start : start + piece])


def check_serving(gateway, queue):
    wait_until(lambda: gateway.metric("jmsgate_connections") == 0, "every connection to end")
    with AmqpClient(gateway.url) as client:
        client.sender(queue).send(AmqpMessage(value("still served")))


@pytest.fixture
def gateway(brokers, start_gateway):
    return start_gateway(brokers("activemq6").openwire_url)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([frame(OPEN, "again")], "a second Open"),
        ([begin(0)], "channel that is in use"),
        ([frame(END), begin(0, answering=0)], "Begin that was never sent"),
        ([attach(0, 0, name, True, "q") for name in "ab"], "handle that is in use"),
        ([frame(ATTACH, "a", "no handle", True)], "malformed"),
        ([attach(0, 2**32 - 1, "a", True, "q")], "a handle above"),
        ([attach(0, 0, "a", True, "q"), frame(TRANSFER, uint(0), uint(0), b"tag")], "that is no sender's"),
        ([attach(0, 0, "a", False, "q"), frame(TRANSFER, uint(0), None, b"tag", None, None, True)], "delivery id"),
        ([frame(SASL_INIT, symbol("ANONYMOUS"))], "SASL frame out of turn"),
        ([attach_with(encode({"k": [None] * 200}))], "more than 200 values"),
        ([frame(END, described(0x1D, symbol("e"), "", {"k": [None] * 500}))], "more than 500 values"),
        ([attach_with(b"\xf0" + struct.pack(">II", 5, 100) + b"\x40")], "more values than bytes"),
        ([attach_with(b"\0\x53\1\xe0\1\0")], "malformed"),
        ([attach_with(bytes.fromhex("e0 0b 00 00 5324 00 7080000000 b0"))], "a malformed frame"),
        ([attach_with(b"\0" * 16000 + b"\x40" * 16001)], "malformed frame"),
        ([frame(DISPOSITION, True, uint(0), uint(10**6), False, described(REJECTED, [None] * 50))], "add up to more"),
    ],
    ids=lambda cause: cause if isinstance(cause, str) else "",
)
@pytest.mark.parametrize("piece", [1, 4096])
def test_the_client_is_told_why(gateway, queue, frames, cause, piece):
    with conversation(gateway, queue) as wire:
        with contextlib.suppress(ConnectionError):
            send_in_pieces(wire, frames, piece)
        assert bytes([0, 0x53, CLOSE]) in read_until(wire, cause.encode())
    gateway.wait_for_log(f"broke the AMQP protocol: .*{cause}")
    check_serving(gateway, queue)


@pytest.mark.parametrize("credit", [2**31 - 1, 2**31, 2**32 - 1])
@pytest.mark.parametrize("piece", [1, 4096])
def test_the_greatest_credit_brings_messages(gateway, queue, credit, piece):
    with AmqpClient(gateway.url) as client:
        client.sender(queue).send(AmqpMessage(value("on credit")))
    with conversation(gateway, queue) as wire:
        flow = frame(FLOW, uint(0), WINDOW, uint(0), WINDOW, uint(0), uint(0), uint(credit))
        send_in_pieces(wire, [attach(0, 0, "a", True, queue), flow], piece)
        assert bytes([0, 0x53, TRANSFER]) in read_until(wire, b"on credit")


@pytest.mark.parametrize("header", [b"AMQP\0\1\0\0", b"AMQP\3\1\0\0"], ids=["without SASL", "within SASL"])
def test_a_login_cannot_start_over(gateway, queue, header):
    with socket.create_connection((HOST, gateway.port), 15) as wire:
        wire.sendall(header + frame(SASL_INIT, symbol("PLAIN")) * 2)
        gateway.wait_for_log("SASL frame out of turn")
    check_serving(gateway, queue)


def test_an_empty_array_needs_no_type(gateway, queue):
    with conversation(gateway, queue) as wire:
        wire.sendall(attach_with(b"\xe0\1\0"))
        assert bytes([0, 0x53, CLOSE]) not in read_until(wire, bytes([0, 0x53, FLOW]))


@pytest.mark.timeout(1200)
def test_any_order(gateway, queue):
    for seed in range(int(os.environ.get("JMSGATE_DISORDER", "300"))):
        babbler = Babbler(seed, queue)
        with conversation(gateway, f"{queue}-{seed}") as wire, contextlib.suppress(ConnectionError):
            for _ in range(babbler.chance.randrange(1, 12)):
                wire.sendall(b"".join(babbler.any_frame() for _ in range(babbler.chance.randrange(1, 5))))
                if select.select([wire], [], [], 0.002)[0] and not wire.recv(65536):
                    break
    check_serving(gateway, queue)
