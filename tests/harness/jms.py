"""A stock JMS client, in the few calls that most tests need. Each wrapper's `java` is the real object.

Destinations are written "NAME" (a queue), "queue://NAME" or "topic://NAME", or are Java destination objects.
"""

import contextlib
from concurrent.futures import wait
from dataclasses import dataclass, field
from typing import Any

from .broker import PASSWORD, USER
from .driver import Driver, JavaError, JavaObject

TRANSACTED, AUTO_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE, INDIVIDUAL_ACKNOWLEDGE = range(5)
# How long to wait for a message that should come, and for one that should not.
PATIENCE, SILENCE = 15.0, 0.3
Destination = str | JavaObject
_KINDS = {str: "TextMessage", bytes: "BytesMessage", dict: "MapMessage", list: "StreamMessage", type(None): "Message"}


@dataclass
class Message:
    """A message as the application sees it. `kind` is its JMS interface, such as "TextMessage"."""

    kind: str
    body: Any
    properties: dict[str, Any]
    message_id: str | None
    correlation_id: str | None
    destination: str | None
    reply_to: str | None
    type: str | None
    persistent: bool
    priority: int
    timestamp: int
    expiration: int
    redelivered: bool
    delivery_count: Any
    group_id: Any
    group_seq: Any
    user_id: Any
    java: Any = field(repr=False)

    @classmethod
    def of(cls, driver: Driver, java: JavaObject) -> "Message":
        fields = driver.static("Messages", "describe", java)
        for primitive in ("priority", "timestamp", "expiration"):
            fields[primitive] = fields[primitive].value
        return cls(**fields, java=java)


class Consumer:
    def __init__(self, driver: Driver, java: Any) -> None:
        self.driver, self.java = driver, java
        self._heard: JavaObject | None = None

    def listen(self) -> "Consumer":
        """From now on, messages come through a MessageListener."""
        self._heard = self.driver.static("Messages", "listen", self.java)
        return self

    def poll(self, timeout: float = SILENCE) -> Message | None:
        milliseconds = max(1, int(timeout * 1000))
        if self._heard:
            java = self.driver.static("Messages", "poll", self._heard, milliseconds)
        else:
            java = self.java.receive(milliseconds)
        return Message.of(self.driver, java) if java else None

    def receive(self, timeout: float = PATIENCE) -> Message:
        message = self.poll(timeout)
        assert message, f"no JMS message came within {timeout} s"
        return message

    def count_numbered(self, count: int) -> int:
        """Receives up to `count` of what `send_numbered` sent, and tells how many came in order with no gap."""
        return int(self.driver.static("Messages", "countNumbered", self.java, count))

    def bodies(self, count: int) -> list[Any]:
        return [self.receive().body for _ in range(count)]

    def close(self) -> None:
        self.java.close()


class Session:
    def __init__(self, connection: "Connection", java: Any) -> None:
        self.connection, self.driver, self.java = connection, connection.driver, java
        self._producers: dict[Destination | None, Any] = {}

    def destination(self, name: Destination) -> Any:
        if not isinstance(name, str):
            return name
        if name.startswith("topic://"):
            return self.java.createTopic(name.removeprefix("topic://"))
        return self.java.createQueue(name.removeprefix("queue://"))

    def producer(self, destination: Destination | None) -> Any:
        """The session's one Java producer for this destination; None gives the anonymous one."""
        if destination not in self._producers:
            self._producers[destination] = self.java.createProducer(destination and self.destination(destination))
        return self._producers[destination]

    def message(
        self,
        body: Any = None,
        properties: dict[str, Any] | None = None,
        *,
        kind: str | None = None,
        correlation_id: str | None = None,
        reply_to: Destination | None = None,
        type: str | None = None,
    ) -> Any:
        """A Java message. Without `kind`, the body's Python type chooses the class."""
        kind = kind or _KINDS.get(body.__class__, "ObjectMessage")
        message = self.driver.static("Messages", "build", self.java, kind, body, properties or {})
        if correlation_id is not None:
            message.setJMSCorrelationID(correlation_id)
        if reply_to is not None:
            message.setJMSReplyTo(self.destination(reply_to))
        if type is not None:
            message.setJMSType(type)
        return message

    def send(
        self,
        destination: Destination,
        body: Any = None,
        properties: dict[str, Any] | None = None,
        *,
        persistent: bool = True,
        priority: int = 4,
        ttl: int = 0,
        anonymous: bool = False,
        **headers: Any,
    ) -> Any:
        """Sends a body (see `message`), a received Message or a Java message, and returns the Java message."""
        if isinstance(body, Message):
            body = body.java
        message = body if isinstance(body, JavaObject) else self.message(body, properties, **headers)
        delivery = (message, 2 if persistent else 1, priority, ttl)
        if anonymous:
            self.producer(None).send(self.destination(destination), *delivery)
        else:
            self.producer(destination).send(*delivery)
        return message

    def send_numbered(self, destination: Destination, count: int, *, size: int = 0, persistent: bool = True) -> None:
        """Sends the texts "0", "1" ... at Java's pace, padded with spaces to `size`."""
        producer = self.producer(destination)
        producer.setDeliveryMode(2 if persistent else 1)
        self.driver.static("Messages", "sendNumbered", self.java, producer, count, size)

    def consumer(self, destination: Destination, selector: str | None = None) -> Consumer:
        return Consumer(self.driver, self.java.createConsumer(self.destination(destination), selector))

    def commit(self) -> None:
        self.java.commit()

    def rollback(self) -> None:
        self.java.rollback()

    def close(self) -> None:
        self.java.close()


class Connection:
    def __init__(self, driver: Driver, java: Any) -> None:
        self.driver, self.java = driver, java
        self._errors = driver.static("Messages", "listenForErrors", java)

    def session(self, mode: int = AUTO_ACKNOWLEDGE) -> Session:
        return Session(self, self.java.createSession(mode == TRANSACTED, mode))

    def next_error(self, timeout: float = PATIENCE) -> JavaError | None:
        """What the connection's ExceptionListener heard next."""
        error: JavaError | None = self.driver.static("Messages", "poll", self._errors, int(timeout * 1000))
        return error

    def close(self) -> None:
        self.java.close()


class Client:
    """Opens connections on a driver, and closes them all at the end of a `with` block."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self._connections: list[Any] = []

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # a test may have killed the JVM
            wait([connection.later("close") for connection in self._connections], timeout=20)
        self._connections.clear()

    def factory(self, url: str) -> Any:
        if self.driver.client == "qpid":
            return self.driver.new("org.apache.qpid.jms.JmsConnectionFactory", url)
        return self.driver.new("org.apache.activemq.ActiveMQConnectionFactory", url)

    def connect(
        self,
        url: str | JavaObject,
        user: str | None = USER,
        password: str | None = PASSWORD,
        *,
        client_id: str | None = None,
    ) -> Connection:
        """A started connection, to a URL or from a connection factory."""
        java = (self.factory(url) if isinstance(url, str) else url).createConnection(user, password)
        self._connections.append(java)
        if client_id:
            java.setClientID(client_id)
        connection = Connection(self.driver, java)
        java.start()
        return connection

    def session(self, url: str, mode: int = AUTO_ACKNOWLEDGE) -> Session:
        """A session on a connection of its own."""
        return self.connect(url).session(mode)
