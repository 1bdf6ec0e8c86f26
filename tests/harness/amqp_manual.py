"""A Proton client whose credit, settlement and transactions a test steps through by hand."""

import contextlib
import uuid
from collections import deque
from dataclasses import dataclass
from typing import Any

from cproton import pn_data_clear, pn_disposition_data
from proton import ConnectionException, Delivery, Described, Endpoint, Terminus, Timeout, symbol, ulong
from proton.reactor import LinkOption
from proton.utils import LinkDetached

from .amqp import AmqpClient, LinkRefused, Receiver, Sender, _Link
from .amqp_message import AmqpMessage, value
from .jms import SILENCE

DECLARE, DISCHARGE, TRANSACTIONAL = 0x31, 0x32, 0x34


class Setting(LinkOption):
    """Calls `change` on the link before it attaches."""

    def __init__(self, change: Any) -> None:
        self.change = change

    def apply(self, link: Any) -> None:
        self.change(link)


def start(sender: Sender, message: AmqpMessage, transaction: bytes | None = None, *, settled: bool = False) -> Any:
    """Sends without waiting for the outcome."""
    delivery = sender.link.delivery(sender.link.delivery_tag())
    if transaction:
        delivery.local.data = [transaction]
        delivery.update(TRANSACTIONAL)
    sender.link.stream(message.encode())
    sender.link.advance()
    if settled:
        delivery.settle()
    return delivery


def refusal(action: Any) -> Any:
    """The error condition with which the action's link is refused or detached."""
    try:
        action()
    except LinkRefused as error:
        return error.condition
    except LinkDetached as error:
        return error.link.remote_condition
    raise AssertionError("the link was not refused")


@dataclass
class Arrival:
    message: AmqpMessage
    delivery: Any

    def settle(self, outcome: Any = Delivery.ACCEPTED, *, failed: bool = False, undeliverable: bool = False) -> None:
        self.delivery.local.failed, self.delivery.local.undeliverable = failed, undeliverable
        self.delivery.update(outcome)
        self.delivery.settle()

    def enlist(self, transaction: bytes, outcome: Any = Delivery.ACCEPTED, *, settle: bool = True) -> None:
        pn_data_clear(pn_disposition_data(self.delivery.local._impl))  # or Proton appends to an earlier state
        self.delivery.local.data = [transaction, Described(ulong(outcome), [])]
        self.delivery.update(TRANSACTIONAL)
        if settle:
            self.delivery.settle()


class Inbox(Receiver):
    def __init__(self, client: AmqpClient, address: str | None, name: str, options: list[Any]) -> None:
        _Link.__init__(self, client.connection)
        self._partial, self._arrived = bytearray(), deque()
        self.link = self.connection.container.create_receiver(
            self.connection.conn, address, name=name, handler=self, options=options
        )
        self._wait_attached()

    def _take(self) -> list[Arrival]:
        arrivals = [Arrival(AmqpMessage.decode(encoded), delivery) for delivery, encoded in self._arrived]
        self._arrived.clear()
        return arrivals

    def fetch(self, count: int) -> list[Arrival]:
        """Gives credit for `count` messages, and waits for them."""
        self.link.flow(count)
        self.wait(lambda: len(self._arrived) >= count)
        return self._take()

    def drain(self, credit: int) -> list[Arrival]:
        self.link.drain(credit)
        self.wait(lambda: not self.link.credit)
        self.link.drain_mode = False
        return self._take()

    def detach(self) -> None:
        """Leaves without closing."""
        self.detached = False
        self.link.detach()
        self.wait(lambda: self.detached)

    def on_link_remote_detach(self, _: Any) -> None:
        self.detached = True


class Coordinator(Sender):
    def declare(self) -> bytes:
        delivery = self.transfer(AmqpMessage(value(Described(ulong(DECLARE), []))))
        return bytes(delivery.remote.data[0])

    def discharge(self, transaction: bytes, *, fail: bool = False) -> Any:
        """Gives the error condition, or None for a success."""
        delivery = self.transfer(AmqpMessage(value(Described(symbol("amqp:discharge:list"), [transaction, fail]))))
        assert delivery.remote_state == (Delivery.REJECTED if delivery.remote.condition else Delivery.ACCEPTED)
        return delivery.remote.condition


class ManualClient(AmqpClient):
    def inbox(self, address: str | None, *options: Any, name: str | None = None) -> Inbox:
        """A receiver without credit."""
        return Inbox(self, address, name or str(uuid.uuid4()), list(options))

    def coordinator(self) -> Coordinator:
        def coordinate(link: Any) -> None:
            link.target.type = Terminus.COORDINATOR

        return Coordinator(self.connection, None, [Setting(coordinate)])

    def idle(self, seconds: float = SILENCE) -> None:
        """Lets Proton write and read for a while."""
        with contextlib.suppress(Timeout):
            self.connection.wait(lambda: False, timeout=seconds)

    def notice_loss(self) -> None:
        """For a connection that the test has cut: Proton would wait for an answer to its Close."""
        with contextlib.suppress(ConnectionException):
            self.idle(0.05)
        self.connection.timeout = 0.05

    def flush(self) -> None:
        """Returns once the gateway has handled everything that was done so far."""
        session = self.connection.conn.session()
        self.connection.wait(lambda: self.connection.conn.transport.pending() <= 0)
        session.open()
        self.connection.wait(lambda: session.state & Endpoint.REMOTE_ACTIVE)
        session.close()


def contents(arrivals: list[Arrival]) -> list[Any]:
    return [arrival.message.content for arrival in arrivals]


def counts(arrivals: list[Arrival]) -> list[int]:
    return [arrival.message.delivery_count or 0 for arrival in arrivals]


def text(content: str, **fields: Any) -> AmqpMessage:
    return AmqpMessage(value(content), **fields)
