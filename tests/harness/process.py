"""Child processes, free ports and waiting."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

HOST = "127.0.0.1"
T = TypeVar("T")
_ports_given: set[int] = set()
# Parallel test processes each have ports of their own.
_PORT_LANES = 16
_port_lane = int(os.environ.get("PYTEST_XDIST_WORKER", "gw-1")[2:]) + 1


class Unavailable(Exception):
    """A peer is not installed and cannot be fetched."""


def free_port() -> int:
    """Picks below the kernel's ephemeral range, so no outgoing connection takes the port while a broker starts."""
    while True:
        port = random.SystemRandom().randrange(12000 + _port_lane, 32000, _PORT_LANES)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((HOST, port))
            if port not in _ports_given:
                _ports_given.add(port)
                return port


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def wait_until(condition: Callable[[], T | None], what: str, timeout: float = 20) -> T:
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return value


def wait_for_standstill(read: Callable[[], float], quiet: float = 0.5) -> None:
    before = None
    while before != (before := read()):
        time.sleep(quiet)


class Process:
    """A child in a process group of its own, with its output appended to a file."""

    def __init__(self, command: Sequence[object], log_path: Path, env: Mapping[str, str] | None = None) -> None:
        self.name = Path(str(command[0])).name
        self.log_path = log_path
        with log_path.open("ab") as log:
            self._log_start = log.tell()
            self.child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=log_path.parent,
                env={**os.environ, **(env or {})},
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        return self.child.pid

    @property
    def log(self) -> str:
        return self.log_path.read_bytes()[self._log_start :].decode(errors="replace")

    def wait_ready(self, ready: Callable[[], bool], timeout: float = 240) -> None:
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: self.child.poll() is not None or ready(), self.name, timeout)
            if self.child.poll() is None:
                return
        self.kill()
        raise RuntimeError(f"{self.name} did not start (exit {self.child.returncode}):\n{self.log[-4000:]}")

    def signal(self, number: int) -> None:
        if self.child.poll() is None:
            os.killpg(self.pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.child.wait()

    def terminate(self, timeout: float = 40) -> int:
        self.signal(signal.SIGCONT)
        self.signal(signal.SIGTERM)
        try:
            self.child.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
        return self.child.returncode
