"""Any AMQP message that goes into ActiveMQ through the gateway, and out again, is the same message."""

import dataclasses
import random
import time
import uuid

import proton
from proton import UNDESCRIBED, Array, Data, Described, symbol

from harness.amqp_manual import start
from harness.amqp_message import AmqpMessage, data, sequence, typed, value
from harness.marks import on_one_activemq


class Generator(random.Random):
    def text(self):
        return "".join(self.choices("ab.-_ ä\0€🙂", k=self.choice((0, 1, 5, 5, 300))))

    def name(self):
        return self.choice(("k", "a.b", "x-", "JMSX", "JMS_AMQP_", "é", "🙂")) + str(self.randrange(100))

    def whole(self, bits, signed):
        number = self.choice((0, 1, 2 ** (bits - 1) - 1, 2 ** (bits - 1), 2**bits - 1, self.getrandbits(bits)))
        return number - 2 ** (bits - 1) if signed else number

    def scalar(self):
        signed = {8: proton.byte, 16: proton.short, 32: proton.int32, 64: int}
        unsigned = {8: proton.ubyte, 16: proton.ushort, 32: proton.uint, 64: proton.ulong}
        bits = self.choice((8, 16, 32, 64))
        return self.choice(
            (
                *(None, self.random() < 0.5, self.text(), self.text(), self.randbytes(self.choice((0, 3, 300)))),
                *(signed[bits](self.whole(bits, True)), unsigned[bits](self.whole(bits, False))),
                *(
                    self.uniform(-1e9, 1e9),
                    proton.float32(self.randrange(-99, 99) / 4),
                    proton.char(self.choice("a€🙂")),
                ),
                *(proton.timestamp(self.whole(64, True)), symbol(f"s{bits}"), uuid.UUID(int=self.getrandbits(128))),
                *(proton.decimal32(self.getrandbits(32)), proton.decimal64(self.getrandbits(64))),
            )
        )

    def items(self, depth):
        return [self.any(depth - 1) for _ in range(self.randrange(4))]

    def entries(self, depth, key=None):
        return {(key or self.name)(): item for item in self.items(depth)}

    def any(self, depth=3):
        match self.randrange(12) if depth > 0 else None:
            case 0:
                return self.items(depth)
            case 1:
                return self.entries(depth)
            case 2:
                return self.entries(depth, lambda: self.choice((symbol(self.name()[-1]), self.randrange(9) + 2)))
            case 3:
                return Array(UNDESCRIBED, Data.UINT, *map(proton.uint, range(1, self.randrange(2, 5))))
            case 4:
                return Described(symbol("example:thing"), self.scalar())
        return self.scalar()

    def maybe(self, *choices):
        return self.choice(choices) if self.random() < 0.35 else None

    def identifier(self):
        names = ("ID:a", "ID:AMQP_UUID:x", "ID:AMQP_ULONG:7", self.text())
        return self.maybe(
            *names, proton.ulong(self.whole(64, False)), uuid.UUID(int=self.getrandbits(128)), self.randbytes(4)
        )

    def annotations(self):
        return self.entries(2, lambda: symbol(f"x-opt-{self.randrange(100)}")) if self.random() < 0.3 else {}

    def body(self):
        parts = self.choice((1, 1, 1, 2, 3))
        return self.choice(
            (
                *([], value(self.text()), value(self.any()), value(self.entries(3)), value(self.items(3))),
                data(*(self.randbytes(self.choice((0, 10, 40_000))) for _ in range(parts))),
                sequence(*(self.items(3) for _ in range(parts))),
            )
        )

    def message(self, queue):
        annotations = self.annotations()
        if self.random() < 0.2:
            annotations[symbol("x-opt-jms-msg-type")] = proton.byte(self.randrange(6))
        return AmqpMessage(
            self.body(),
            {self.name(): self.scalar() for _ in range(self.choice((0, 2, 8)))},
            annotations,
            footer=self.annotations(),
            durable=self.maybe(True, False),
            priority=self.maybe(0, 4, 9, 200),
            message_id=self.identifier(),
            correlation_id=self.identifier(),
            user_id=self.maybe(b"app"),
            to=self.maybe(queue, f"queue://{queue}", "elsewhere"),
            subject=self.maybe(self.text()),
            reply_to=self.maybe("r", "queue://r", "topic://r", "what?", ""),
            content_type=self.maybe("text/plain", "application/octet-stream", "application/x-java-serialized-object"),
            content_encoding=self.maybe("gzip"),
            absolute_expiry_time=self.maybe(0, int(time.time() * 1000) + 3_600_000),
            creation_time=self.maybe(0, 5, int(time.time() * 1000)),
            group_id=self.maybe("g", "gä"),
            group_sequence=self.maybe(0, 1, 2**32 - 1),
            reply_to_group_id=self.maybe(self.text()),
        )


def fields(message):
    return {field.name: typed(getattr(message, field.name)) for field in dataclasses.fields(message)}


def test_random_messages_come_out_as_they_went_in(amqp, queue):
    messages = [Generator(seed).message(queue) for seed in range(400)]
    sender, inbox = amqp.sender(queue), amqp.inbox(queue)
    for seed, message in enumerate(messages):
        delivery = start(sender, message)
        sender.wait(lambda delivery=delivery: delivery.settled)
        assert not delivery.remote.condition, seed
        [arrival] = inbox.fetch(1)
        arrival.settle()
        assert fields(arrival.message) == fields(AmqpMessage.decode(message.encode())), seed


@on_one_activemq
def test_time_to_live_keeps_running(amqp, queue):
    amqp.sender(queue).send(AmqpMessage(value("x"), ttl=100_000))
    got = amqp.receiver(queue).receive()
    assert 80_000 < got.ttl <= 100_000
    assert dataclasses.replace(got, ttl=None) == AmqpMessage(value("x"))
