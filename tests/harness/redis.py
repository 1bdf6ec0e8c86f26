"""A Redis or Valkey server, for the shared duplicate window."""

import re
import shutil
import socket

from .broker import Broker
from .process import HOST, Process, Unavailable


class Redis(Broker):
    name = "redis"
    schemes = {"redis": "rediss"}
    password = ""  # set before starting to require a login

    def start(self) -> None:
        server = shutil.which("redis-server") or shutil.which("valkey-server")
        if not server:
            raise Unavailable("neither redis-server nor valkey-server is on PATH")
        command = [server, "--bind", HOST, "--port", self.ports["redis"], "--save", "", "--requirepass", self.password]
        if self.persistent:
            command += ["--appendonly", "yes", "--appendfsync", "always"]
        if self.tls:
            command += ["--tls-port", self.ports["rediss"], "--tls-auth-clients", "no"]
            command += ["--tls-cert-file", self.tls.cert, "--tls-key-file", self.tls.key]
        self._process = Process(command, self.folder / "broker.log")
        self._process.wait_ready(lambda: "to accept connections" in self.process.log)

    def figure(self, pattern: str) -> int:
        """The number that a pattern finds in the answer to INFO, or 0."""
        with socket.create_connection((HOST, self.ports["redis"]), 10) as wire:
            wire.sendall(f"AUTH {self.password}\r\nINFO all\r\nQUIT\r\n".encode())
            return sum(map(int, re.findall(pattern, wire.makefile().read())))
