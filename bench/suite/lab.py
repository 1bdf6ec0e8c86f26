"""What the groups of one run share: its settings, recordings, certificates and warm JVMs."""

import itertools
import random
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from harness.broker import Broker
from harness.process import HOST, free_port
from harness.tls import Certificates

from . import load
from .clients import Clients, Failed
from .workloads import Messages

T = TypeVar("T")
# bench-load writes its run's number over these zeros, and each message's over those of the second.
RUN_MARK, SEQUENCE_MARK = "zQ9r00000000", "zQ9s000000000000"
QUICK_FACTOR = 0.1


def client_url(protocol: str, port: int, streaming: bool) -> str:
    """A stock client with default settings, except that a streaming one does not wait for each send."""
    if protocol == "amqp":
        return f"amqp://{HOST}:{port}?jms.forceAsyncSend={str(streaming).lower()}"
    return f"failover:(tcp://{HOST}:{port})?maxReconnectAttempts=0&jms.useAsyncSend={str(streaming).lower()}"


@dataclass
class Lab:
    folder: Path
    seed: int
    quick: bool
    cells: str
    peers: bool
    profiles: Path | None
    resources: ExitStack
    failures: list[str] = field(default_factory=list)
    _runs: "itertools.count[int]" = field(default_factory=lambda: itertools.count(2, 2))
    _tapes: dict[tuple[Messages, str], Path] = field(default_factory=dict)
    _brokers: dict[type[Broker], Broker] = field(default_factory=dict)

    def wants(self, cell: str) -> bool:
        return bool(re.search(self.cells, cell))

    def ms(self, seconds: float) -> int:
        return round(seconds * 1000 * (QUICK_FACTOR if self.quick else 1))

    def attempt(self, cell: str, measure: Callable[[], T], *, ours: bool = True) -> T | None:
        """A peer's failure only leaves it out of that cell; the gateway's also fails the run."""
        print(f"  {cell}", file=sys.stderr, flush=True)
        try:
            return measure()
        except Failed as failure:
            print(f"    failed: {failure}", file=sys.stderr)
            if ours:
                self.failures.append(f"{cell}: {failure}")
            return None

    def broker(self, kind: type[Broker]) -> Broker:
        """It is started at first use, and stays warm until the end of the run."""
        if kind not in self._brokers:
            self._brokers[kind] = self.resources.enter_context(kind(tls=self.certificates))
        return self._brokers[kind]

    def new_clients(self) -> Clients:
        return self.resources.enter_context(closing(Clients(self.folder / "clients.log")))

    @cached_property
    def clients(self) -> Clients:
        return self.new_clients()

    @cached_property
    def bridge(self) -> Clients:
        return self.new_clients()

    @cached_property
    def certificates(self) -> Certificates:
        return Certificates(self.folder / "tls")

    def queue(self, run: int) -> str:
        chance = random.Random(self.seed)
        name = "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(4, 24)))
        return f"bench.{name}.{RUN_MARK[:4]}{run:08}"

    def next_run(self) -> int:
        return next(self._runs)

    def tape(self, messages: Messages, protocol: str) -> Path:
        """What that protocol's stock client sends for these messages."""
        if (messages, protocol) not in self._tapes:
            path, port = self.folder / f"tape{len(self._tapes)}", free_port()
            prefix = SEQUENCE_MARK if protocol == "amqp" else f"bench-host-{RUN_MARK}"
            ids = f"&jms.connectionIDPrefix=ID:{prefix}&jms.clientIDPrefix=ID:{RUN_MARK}"
            url = client_url(protocol, port, not messages.synchronous) + ids
            with load.started({"sink": f"{protocol}:listen:{port}", "tape": path}) as recorder:
                self.clients.ask("record", {"url": url, "queue": self.queue(0), **messages.words(self.seed)})
                recorder.finish()
            self._tapes[messages, protocol] = path
        return self._tapes[messages, protocol]
