"""What all test servers have in common."""

import shutil
import signal
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from .process import HOST, Process, free_port
from .tls import Certificates

# Every broker has these two users. A login without credentials has the first one's rights.
USER, PASSWORD = "app", "app-secret"
LIMITED_USER, LIMITED_PASSWORD = "limited", "limited-secret"
# The limited user may not create or read destinations under this prefix. It may not send to them either, except to
# a RabbitMQ queue that exists, since RabbitMQ has no right to send per queue.
DENIED_PREFIX = "denied."


def unique(prefix: str = "q") -> str:
    """A destination name that no other test uses: brokers are shared and never fresh."""
    return f"{prefix}.{uuid.uuid4().hex[:12]}"


class Broker:
    """A server on free loopback ports, which it keeps across restarts. Use it in a `with` block.

    With `tls`, each protocol has a second, encrypted port. With `ports`, it stands for a server that runs elsewhere.
    """

    name: ClassVar[str]
    # Each scheme that it speaks, with that scheme's TLS form.
    schemes: ClassVar[Mapping[str, str]]

    def __init__(
        self,
        *,
        persistent: bool = False,
        tls: Certificates | None = None,
        ports: Mapping[str, int] | None = None,
        java_options: Sequence[str] | None = None,
    ) -> None:
        self.persistent, self.tls, self.java_options = persistent, tls, java_options
        wanted = [*self.schemes, *(self.schemes.values() if tls else ())]
        self.ports = dict(ports or {scheme: free_port() for scheme in wanted})
        self._folder: Path | None = None
        self._process: Process | None = None

    def __enter__(self) -> "Broker":
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def url(self, scheme: str) -> str:
        return f"{scheme}://{HOST}:{self.ports[scheme]}"

    @property
    def amqp_url(self) -> str:
        return self.url("amqp")

    @property
    def openwire_url(self) -> str:
        return self.url("tcp")

    @property
    def folder(self) -> Path:
        self._folder = self._folder or Path(tempfile.mkdtemp(prefix=f"jmsgate-{self.name}-"))
        return self._folder

    @property
    def process(self) -> Process:
        assert self._process, "only a broker that this test started can be controlled"
        return self._process

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        self.process.terminate()

    def kill(self) -> None:
        self.process.kill()

    def restart(self) -> None:
        self.stop()
        self.start()

    def pause(self) -> None:
        self.process.signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.signal(signal.SIGCONT)

    def close(self) -> None:
        if self._process:
            self.kill()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def queue_address(self, name: str) -> str:
        """The address at which a native AMQP client finds the JMS queue `name`."""
        return name

    def topic_address(self, name: str) -> str:
        """The address to which a native AMQP client publishes for the JMS topic `name`."""
        return name

    def ensure_queue(self, name: str) -> None:
        """Creates the queue, on a broker that does not do so on first use."""

    def subscription_address(self, topic: str) -> str:
        """An address from which a native AMQP client receives what is published to the topic."""
        return self.topic_address(topic)
