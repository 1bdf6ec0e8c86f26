"""A native AMQP 1.0 client on Proton Python, which sends and receives messages as their encoded sections."""

import contextlib
import uuid
from collections import deque
from typing import Any, TypeVar

from proton import Delivery, Endpoint, Handler, ProtonException, Timeout, symbol
from proton.reactor import LinkOption
from proton.utils import BlockingConnection

from .amqp_message import AmqpMessage
from .broker import PASSWORD, USER, Broker
from .jms import PATIENCE, SILENCE

ClientT = TypeVar("ClientT", bound="AmqpClient")


class LinkRefused(Exception):
    def __init__(self, condition: Any) -> None:
        super().__init__(str(condition))
        self.condition = condition


class _Capability(LinkOption):
    def __init__(self, name: str | None) -> None:
        self.name = name

    def apply(self, link: Any) -> None:
        if self.name:
            (link.target if link.is_sender else link.source).capabilities.put_object(symbol(self.name))


class _Link(Handler):
    link: Any

    def __init__(self, connection: BlockingConnection) -> None:
        super().__init__()
        self.connection = connection

    def wait(self, condition: Any, timeout: float = PATIENCE) -> None:
        self.connection.wait(lambda: condition() or self.link.state & Endpoint.REMOTE_CLOSED, timeout=timeout)
        if not condition():
            raise LinkRefused(self.link.remote_condition)

    def _wait_attached(self) -> None:
        terminus = self.link.remote_target if self.link.is_sender else self.link.remote_source
        self.wait(lambda: self.link.state & Endpoint.REMOTE_ACTIVE and terminus.type != terminus.UNSPECIFIED)

    def close(self) -> None:
        self.link.close()
        self.wait(lambda: self.link.state & Endpoint.REMOTE_CLOSED)


class Sender(_Link):
    def __init__(self, connection: BlockingConnection, address: str | None, options: list[Any]) -> None:
        super().__init__(connection)
        name = str(uuid.uuid4())
        self.link = connection.container.create_sender(connection.conn, address, None, name, self, None, options)
        self._wait_attached()

    def transfer(self, message: AmqpMessage | bytes) -> Any:
        """Gives the Proton delivery once it has an outcome, whichever that is."""
        self.wait(lambda: self.link.credit > 0)
        delivery = self.link.delivery(self.link.delivery_tag())
        self.link.stream(message if isinstance(message, bytes) else message.encode())
        self.link.advance()
        self.wait(lambda: delivery.settled)
        delivery.settle()
        return delivery

    def send(self, message: AmqpMessage | bytes) -> None:
        delivery = self.transfer(message)
        assert delivery.remote_state == Delivery.ACCEPTED, f"{delivery.remote_state}: {delivery.remote.condition}"


class Receiver(_Link):
    """Asks for one message at a time. `delivery` is the last one's, for tests that settle it themselves."""

    def __init__(self, connection: BlockingConnection, address: str | None, options: list[Any]) -> None:
        super().__init__(connection)
        self._partial = bytearray()
        self._arrived: deque[tuple[Any, bytes]] = deque()
        self.link = connection.container.create_receiver(
            connection.conn, address, name=str(uuid.uuid4()), dynamic=address is None, handler=self, options=options
        )
        self._wait_attached()

    def on_delivery(self, event: Any) -> None:
        delivery = event.delivery
        if delivery.readable:
            self._partial += self.link.recv(delivery.pending) or b""
            if not delivery.partial:
                self.link.advance()
                self._arrived.append((delivery, bytes(self._partial)))
                self._partial.clear()

    def poll_bytes(self, timeout: float = SILENCE, *, accept: bool = True) -> bytes | None:
        if not self._arrived and not self.link.credit:
            self.link.flow(1)
        try:
            self.wait(lambda: self._arrived, timeout)
        except Timeout:
            return None
        self.delivery, encoded = self._arrived.popleft()
        if accept:
            self.settle(Delivery.ACCEPTED)
        return encoded

    def settle(self, outcome: Any, delivery: Any = None) -> None:
        delivery = delivery or self.delivery
        delivery.update(outcome)
        delivery.settle()
        self.wait(lambda: self.connection.conn.transport.pending() <= 0)

    def poll(self, timeout: float = SILENCE, *, accept: bool = True) -> AmqpMessage | None:
        encoded = self.poll_bytes(timeout, accept=accept)
        return None if encoded is None else AmqpMessage.decode(encoded)

    def receive(self, timeout: float = PATIENCE, *, accept: bool = True) -> AmqpMessage:
        message = self.poll(timeout, accept=accept)
        assert message, f"no AMQP message came within {timeout} s"
        return message

    def contents(self, count: int) -> list[Any]:
        return [self.receive().content for _ in range(count)]


class AmqpClient:
    """One connection. Use it in a `with` block. `options` go to Proton's Container.connect."""

    def __init__(self, url: str, user: str | None = USER, password: str | None = PASSWORD, **options: Any) -> None:
        login = {"user": user, "password": password, "allowed_mechs": "PLAIN"} if user else {}
        self.connection = BlockingConnection(url, timeout=PATIENCE, **{**login, **options})

    def __enter__(self: ClientT) -> ClientT:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with contextlib.suppress(ProtonException):
            self.connection.close()

    def sender(self, address: str | None, *options: Any, capability: str | None = None) -> Sender:
        """With no address, the sender is anonymous."""
        return Sender(self.connection, address, [_Capability(capability), *options])

    def receiver(self, address: str | None, *options: Any, capability: str | None = None) -> Receiver:
        """With no address, the source is dynamic."""
        return Receiver(self.connection, address, [_Capability(capability), *options])


class NativeClient(AmqpClient):
    """Connected straight to a broker, and finding JMS queues and topics there by their names."""

    def __init__(self, broker: Broker) -> None:
        super().__init__(broker.amqp_url)
        self.broker = broker

    def queue_sender(self, name: str) -> Sender:
        self.broker.ensure_queue(name)
        return self.sender(self.broker.queue_address(name), capability="queue")

    def queue_receiver(self, name: str) -> Receiver:
        self.broker.ensure_queue(name)
        return self.receiver(self.broker.queue_address(name), capability="queue")

    def topic_sender(self, name: str) -> Sender:
        return self.sender(self.broker.topic_address(name), capability="topic")

    def topic_receiver(self, name: str) -> Receiver:
        return self.receiver(self.broker.subscription_address(name), capability="topic")

    def send(self, queue: str, *messages: AmqpMessage | bytes) -> None:
        sender = self.queue_sender(queue)
        for message in messages:
            sender.send(message)
        sender.close()

    def receive(self, queue: str) -> AmqpMessage:
        receiver = self.queue_receiver(queue)
        message = receiver.receive()
        receiver.close()
        return message
