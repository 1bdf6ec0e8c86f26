"""Numbered messages from stock clients under faults, and the checker that judges what became of them."""

import contextlib
import itertools
import socket
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

from .broker import unique
from .driver import JavaError
from .jms import CLIENT_ACKNOWLEDGE, TRANSACTED
from .process import wait_for_standstill, wait_until
from .proxy import Proxy
from .ways import ID

BATCH = 3


class FaultyProxy(Proxy):
    """Also counts what it relays, cuts after so many bytes, and stalls only the connections that it has."""

    def __init__(self, target_port: int) -> None:
        self.relayed = 0
        self._budget: int | None = None
        self._frozen: list[threading.Event] = []
        super().__init__(target_port)

    def cut_after(self, count: int) -> None:
        self._budget = count
        wait_until(lambda: self._budget is None, "enough traffic to cut", 60)

    def freeze(self) -> None:
        self._frozen += [self._requests_flow, self._replies_flow]
        self._requests_flow, self._replies_flow = threading.Event(), threading.Event()
        super().release()
        for flow in self._frozen:
            flow.clear()

    def release(self) -> None:
        super().release()
        while self._frozen:
            self._frozen.pop().set()

    def wait_for_standstill(self, quiet: float = 0.5) -> None:
        wait_for_standstill(lambda: self.relayed, quiet)

    def _pump(self, source: socket.socket, sink: socket.socket, flowing: threading.Event) -> None:
        with contextlib.suppress(OSError):
            while piece := source.recv(65536):
                flowing.wait()
                budget = self._budget
                sink.sendall(piece[:budget])
                self.relayed += len(piece)
                if budget is not None and budget > len(piece):
                    self._budget = self._budget and budget - len(piece)
                elif budget is not None:
                    self._budget = None
                    self.cut()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)


@dataclass
class History:
    """One producer's messages. A number that was attempted and not confirmed may have arrived or not."""

    attempted: set[int] = field(default_factory=set)
    confirmed: set[int] = field(default_factory=set)
    received: list[int] = field(default_factory=list)

    def violations(self, *, ordered: bool, once: bool) -> dict[str, list[int]]:
        firsts = [number for number in dict.fromkeys(self.received) if number in self.confirmed]
        found = {
            "lost": sorted(self.confirmed - set(self.received)),
            "never sent": sorted(set(self.received) - self.attempted),
            "out of order": [b for a, b in itertools.pairwise(firsts) if b < a and ordered],
            "duplicated": [number for number, count in Counter(self.received).items() if count > 1 and once],
        }
        return {kind: numbers for kind, numbers in found.items() if numbers}


def body_of(number: int) -> str:
    """Mostly small, and now and then several frames long."""
    return str(number).ljust(70_000 if number % 37 == 0 else number % 300, ".")


def number_in(body: str) -> int:
    """-1 for a body that is not exactly one of ours."""
    digits = body.rstrip(".")
    return int(digits) if digits.isdigit() and body == body_of(int(digits)) else -1


class Workload:
    """Three producers and a consumer, each with a failover connection that it replaces after any exception.

    The queues "kept" and "transacted" are read only at the end, so they show what the broker stored. The queue "live"
    is consumed under the faults, where a message may rightly come again.
    """

    def __init__(self, client, port: int) -> None:
        self._client = client
        self._is_qpid = client.driver.client == "qpid"
        self._url = (
            f"failover:(amqp://127.0.0.1:{port})?failover.reconnectDelay=20&failover.maxReconnectDelay=100"
            if self._is_qpid
            else f"failover:(tcp://127.0.0.1:{port})?maxReconnectDelay=100"
        ) + "&jms.closeTimeout=1000"
        self.histories = {name: History() for name in ("kept", "transacted", "live")}
        self.queues = {name: unique(name) for name in self.histories}
        self.exceptions: list[str] = []
        self._stopping = threading.Event()
        jobs = [
            (self._produce, "kept", CLIENT_ACKNOWLEDGE),
            (self._produce, "live", CLIENT_ACKNOWLEDGE),
            (self._produce, "transacted", TRANSACTED),
            (self._consume, "live", CLIENT_ACKNOWLEDGE),
        ]
        self._threads = [threading.Thread(target=self._persist, args=job, daemon=True) for job in jobs]

    def __enter__(self) -> "Workload":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(30)

    def _persist(self, job, name: str, mode: int) -> None:
        while not self._stopping.is_set():
            session = None
            try:
                session = self._client.session(self._url, mode)
                job(session, name)
            except JavaError as error:
                self.exceptions.append(f"{name}: {error}")
                time.sleep(0.05)
            if session:
                with contextlib.suppress(JavaError):
                    session.connection.close()

    def _produce(self, session, name: str) -> None:
        history, transacted = self.histories[name], name == "transacted"
        while not self._stopping.wait(0.002):
            numbers = range(len(history.attempted), len(history.attempted) + (BATCH if transacted else 1))
            history.attempted.update(numbers)
            for number in numbers:
                # OpenWire numbers its sends, so the gateway knows a resend. AMQP has only the application's id.
                session.send(self.queues[name], body_of(number), {ID: str(number)} if self._is_qpid else None)
            if transacted:
                session.commit()
            history.confirmed.update(numbers)

    def _consume(self, session, name: str) -> None:
        consumer = session.consumer(self.queues[name])
        while not self._stopping.is_set():
            if message := consumer.poll(0.1):
                self.histories[name].received.append(number_in(message.body))
                message.java.acknowledge()

    def _counts(self) -> list[int]:
        return [*(len(history.confirmed) for history in self.histories.values()), len(self.histories["live"].received)]

    def wait_for_progress(self) -> None:
        """Returns when every client has got further."""
        before = self._counts()
        try:
            wait_until(lambda: all(b > a + BATCH for a, b in zip(before, self._counts(), strict=True)), "progress", 60)
        except TimeoutError:
            raise AssertionError(f"a client is stuck: {before}, {self._counts()}, {self.exceptions[-5:]}") from None

    def violations(self, url: str, *, once: bool) -> dict[str, dict[str, list[int]]]:
        """Reads what is left in the queues, with no faults, and judges every history."""
        session, found = self._client.session(url), {}
        for name, history in self.histories.items():
            session.send(self.queues[name], "the end")
            consumer = session.consumer(self.queues[name])
            history.received += map(number_in, iter(lambda consumer=consumer: consumer.receive().body, "the end"))
            while history.confirmed - set(history.received) and (late := consumer.poll(1)):
                history.received.append(number_in(late.body))
            found[name] = history.violations(ordered=name != "live", once=once and name != "live")
        return {name: kinds for name, kinds in found.items() if kinds}
