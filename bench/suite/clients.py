"""A JVM with the stock ActiveMQ and Qpid JMS clients."""

import subprocess
import threading
from pathlib import Path

from harness import java

# Full compilation, and the collector that costs the least CPU.
JAVA_OPTIONS = ("-Xms2g", "-Xmx2g", "-XX:+UseSerialGC")
ANSWER_SECONDS = 120


class Failed(Exception):
    """A contestant lost, changed or refused a message, or stalled."""


class Clients:
    def __init__(self, log: Path) -> None:
        with log.open("ab") as errors:
            self._child = subprocess.Popen(
                java.command("bench", "Clients", JAVA_OPTIONS),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )

    @property
    def pid(self) -> int:
        return self._child.pid

    def ask(self, verb: str, words: dict[str, object] | None = None) -> list[int]:
        assert self._child.stdin and self._child.stdout
        print(verb, *(f"{key}={value}" for key, value in (words or {}).items()), file=self._child.stdin, flush=True)
        watchdog = threading.Timer(ANSWER_SECONDS, self._child.kill)
        watchdog.start()
        try:
            status, _, rest = self._child.stdout.readline().partition(" ")
        finally:
            watchdog.cancel()
        if status != "ok":
            raise Failed(f"{verb}: {rest.strip() or 'the clients stopped answering'}")
        return [int(word) for word in rest.split()]

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
