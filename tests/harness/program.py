"""Runs the binary with any command line, and talks to it over bare sockets."""

import os
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pytest

from .gateway import SANITIZER_OPTIONS, SANITIZER_REPORT
from .paths import CACHE, gateway_binary
from .process import HOST, Process

OPENWIRE_MAGIC = b"ActiveMQ"


def tool(name: str) -> str:
    """A program that scripts/setup provides. Without it the test is skipped, which in CI is a failure."""
    found = shutil.which(name) or shutil.which(name, path=CACHE / "bin")
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return str(found)


def jmsgate(
    *words: object, env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """For a command that ends by itself."""
    command = [str(word) for word in (gateway_binary(), *words)]
    environment = {**os.environ, **SANITIZER_OPTIONS, **(env or {})}
    result = subprocess.run(command, capture_output=True, text=True, timeout=40, env=environment, cwd=cwd)
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    return result


@contextmanager
def serving(log: Path, *words: object, env: Mapping[str, str] | None = None) -> Iterator[Process]:
    """A whole command line, which runs until the block ends and must then exit cleanly."""
    process = Process(words, log, {**SANITIZER_OPTIONS, **(env or {})})
    process.wait_ready(lambda: "ready: version" in process.log, 30)
    try:
        yield process
    finally:
        status = process.terminate()
    assert status == 0 and not SANITIZER_REPORT.search(process.log), process.log


def listeners(process: Process) -> dict[str, str]:
    """Each route's URL, by its name, as the log gives them."""
    return dict(re.findall(r"info (\S+): listening on (\S+)", process.log))


def dial(port: int, first_bytes: bytes = b"") -> socket.socket:
    client = socket.create_connection((HOST, port), timeout=10)
    client.sendall(first_bytes)
    return client


def is_greeted(client: socket.socket) -> bool:
    """Whether an OpenWire listener greets this client instead of closing its connection."""
    try:
        return OPENWIRE_MAGIC in client.recv(4096)
    except ConnectionResetError:
        return False
