"""Artemis, ActiveMQ and Qpid Broker-J."""

from collections.abc import Sequence
from typing import ClassVar

from . import java
from .broker import Broker
from .process import Process
from .tls import STORE_PASSWORD


class JavaBroker(Broker):
    module: ClassVar[str]
    main: ClassVar[str]

    def listener(self, scheme: str) -> str:
        raise NotImplementedError

    def properties(self) -> Sequence[str]:
        return [f"-Dbroker.persistent={str(self.persistent).lower()}"]

    def start(self) -> None:
        options = [*(java.QUICK_START if self.java_options is None else self.java_options), *self.properties()]
        command = [*java.command(self.module, self.main, ["-Xmx2g", *options]), *map(self.listener, self.ports)]
        self._process = Process(command, self.folder / "broker.log")
        self._process.wait_ready(lambda: "broker ready" in self.process.log)


class Artemis(JavaBroker):
    name, module, main = "artemis", "artemis", "ArtemisBroker"
    schemes = {"amqp": "amqps", "tcp": "ssl"}

    def listener(self, scheme: str) -> str:
        options = "protocols=AMQP" if scheme.startswith("amqp") else "protocols=OPENWIRE;supportAdvisory=false"
        if self.tls and scheme not in self.schemes:
            options += f";sslEnabled=true;keyStorePath={self.tls.key_store};keyStorePassword={STORE_PASSWORD}"
        return f"tcp://{self.url(scheme).partition('://')[2]}?{options}"


class ActiveMQ(JavaBroker):
    main = "ActiveMQBroker"

    def listener(self, scheme: str) -> str:
        return self.url(scheme).replace("amqps:", "amqp+ssl:")

    def properties(self) -> Sequence[str]:
        if not self.tls:
            return super().properties()
        stores = {"key": self.tls.key_store, "trust": self.tls.trust_store}
        return [
            *super().properties(),
            *(f"-Djavax.net.ssl.{kind}Store={path}" for kind, path in stores.items()),
            *(f"-Djavax.net.ssl.{kind}StorePassword={STORE_PASSWORD}" for kind in stores),
        ]

    def queue_address(self, name: str) -> str:
        return f"queue://{name}"

    def topic_address(self, name: str) -> str:
        return f"topic://{name}"


class ActiveMQ6(ActiveMQ):
    name, module = "activemq6", "activemq/v6"
    schemes = {"amqp": "amqps", "tcp": "ssl"}


class ActiveMQ5(ActiveMQ):
    """Speaks OpenWire only."""

    name, module = "activemq5", "activemq/v5"
    schemes = {"tcp": "ssl"}


class Qpid(JavaBroker):
    """Stands for the brokers that have no profile. It has no TLS port, no store and no limited user."""

    name, module, main = "qpid", "qpid", "QpidBroker"
    schemes = {"amqp": "amqps"}

    def listener(self, scheme: str) -> str:
        return self.url(scheme)

    def properties(self) -> Sequence[str]:
        return [f"-Dqpid.work_dir={self.folder}"]
