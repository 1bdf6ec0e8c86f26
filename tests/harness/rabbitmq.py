"""RabbitMQ 4, from PATH or from conda-forge."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pika

from .broker import LIMITED_PASSWORD, LIMITED_USER, PASSWORD, USER, Broker, unique
from .paths import CACHE, locked
from .process import HOST, Process, Unavailable, accepts, free_port

VHOST = "tenant"  # a second virtual host, beside the default one


def _is_version_4(server: Path) -> bool:
    release = server.resolve().parents[1]
    return any(any(release.glob(f"{under}plugins/rabbit-4.*")) for under in ("", "lib/*/"))


def install() -> Path:
    """Gives the folder that holds rabbitmq-server."""
    on_path = shutil.which("rabbitmq-server")
    if on_path and _is_version_4(Path(on_path)):
        return Path(on_path).parent
    prefix = CACHE / "rabbitmq"
    with locked(CACHE / "rabbitmq.lock"):
        if not (prefix / "bin" / "rabbitmq-server").exists():
            installer = shutil.which("micromamba") or shutil.which("conda")
            if not installer:
                raise Unavailable("RabbitMQ 4 is not on PATH, and there is no micromamba or conda to install it")
            create = ["create", "-q", "-y", "-p", str(prefix), "--override-channels", "-c", "conda-forge"]
            subprocess.run([installer, *create, "rabbitmq-server=4.2"], stdout=2, check=True)
    return prefix / "bin"


def _definitions() -> dict[str, Any]:
    users = {USER: PASSWORD, "guest": "guest", LIMITED_USER: LIMITED_PASSWORD}
    allowed = {user: r"^(?!denied\.).*" if user == LIMITED_USER else ".*" for user in users}
    configurable = {**allowed, LIMITED_USER: r"^(?!denied\.|provisioned\.).*"}
    rights = [
        {"user": user, "vhost": vhost, "read": pattern, "write": pattern}
        for user, pattern in allowed.items()
        for vhost in ("/", VHOST)
    ]
    return {
        "vhosts": [{"name": "/"}, {"name": VHOST}],
        "users": [{"name": user, "password": password, "tags": []} for user, password in users.items()],
        "permissions": [{**right, "configure": configurable[right["user"]]} for right in rights],
        "topic_permissions": [{**right, "exchange": "amq.topic"} for right in rights],
    }


class RabbitMQ(Broker):
    """Always persistent. It runs with a port mapper of its own, which like its distribution port is on loopback."""

    name = "rabbitmq"
    schemes = {"amqp": "amqps"}
    _epmd: Process | None = None
    _epmd_port = 0

    def _configuration(self) -> str:
        settings = {
            "listeners.tcp.1": f"{HOST}:{self.ports['amqp']}",
            "distribution.listener.interface": HOST,
            "definitions.import_backend": "local_filesystem",
            "definitions.local.path": self.folder / "definitions.json",
            "log.console": "true",
            "log.file": "false",
        }
        if self.tls:
            settings["listeners.ssl.1"] = f"{HOST}:{self.ports['amqps']}"
            settings["ssl_options.cacertfile"] = self.tls.ca
            settings["ssl_options.certfile"] = self.tls.cert
            settings["ssl_options.keyfile"] = self.tls.key
        return "".join(f"{key} = {value}\n" for key, value in settings.items())

    def start(self) -> None:
        programs = install()
        (self.folder / "definitions.json").write_text(json.dumps(_definitions()))
        (self.folder / "rabbitmq.conf").write_text(self._configuration())
        (self.folder / "plugins").write_text("[].\n")
        self._epmd_port = self._epmd_port or free_port()
        env = {
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.folder),
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": str(self._epmd_port),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONFIG_FILE": str(self.folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.folder / "data"),
            "RABBITMQ_LOG_BASE": str(self.folder / "log"),
            # Idle schedulers otherwise spin, at the cost of everything else on a small machine.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+sbwt none +sbwtdcpu none +sbwtdio none",
            "ERL_FLAGS": "-kernel inet_dist_use_interface {127,0,0,1}",
        }
        self._env = env
        if not self._epmd:
            self._epmd = Process(["epmd"], self.folder / "epmd.log", env)
            self._epmd.wait_ready(lambda: accepts(self._epmd_port))
        self._process = Process([programs / "rabbitmq-server"], self.folder / "broker.log", env)
        self._process.wait_ready(lambda: "Server startup complete" in self.process.log)

    def control(self, *words: str) -> None:
        """Runs rabbitmqctl, on a broker that this test started."""
        subprocess.run([install() / "rabbitmqctl", *words], env=self._env, check=True, timeout=100)

    def close(self) -> None:
        if self._epmd:
            self._epmd.kill()
        super().close()

    @contextmanager
    def channel(self, vhost: str = "/") -> Iterator[Any]:
        """An AMQP 0-9-1 channel."""
        login = pika.PlainCredentials(USER, PASSWORD)
        with pika.BlockingConnection(pika.ConnectionParameters(HOST, self.ports["amqp"], vhost, login)) as connection:
            yield connection.channel()

    def queue_address(self, name: str) -> str:
        return f"/queues/{quote(name, safe='')}"

    def topic_address(self, name: str) -> str:
        return f"/exchanges/amq.topic/{quote(name, safe='')}"

    def ensure_queue(self, name: str, arguments: Mapping[str, object] | None = None) -> None:
        with self.channel() as channel:
            try:
                channel.queue_declare(name, passive=True)
            except pika.exceptions.ChannelClosedByBroker:
                try:
                    channel.connection.channel().queue_declare(name, durable=True, arguments=arguments)
                except pika.exceptions.ChannelClosedByBroker:  # a gateway may just have created it, in its own way
                    channel.connection.channel().queue_declare(name, passive=True)

    def subscription_address(self, topic: str) -> str:
        name = unique("subscription")
        with self.channel() as channel:
            channel.queue_declare(name, durable=True, arguments={"x-expires": 600_000})
            channel.queue_bind(name, "amq.topic", topic)
        return self.queue_address(name)
