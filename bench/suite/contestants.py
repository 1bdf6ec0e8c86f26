"""Puts the same source and sink around the gateway, a broker, a bridge or a plain TCP relay."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import ClassVar

from harness.broker import Broker
from harness.gateway import Gateway
from harness.java_brokers import ActiveMQ6, Artemis
from harness.process import HOST, Process, accepts, free_port

from . import load
from .clients import JAVA_OPTIONS
from .lab import Lab, client_url
from .load import Measurement
from .workloads import Workload

SCHEMES = {"openwire": ("tcp", "ssl"), "amqp": ("amqp", "amqps")}
OTHER = {"openwire": "amqp", "amqp": "openwire"}
LABELS = {"openwire": "OpenWire", "amqp": "AMQP"}
SLICES = 5


@dataclass(frozen=True)
class Way:
    """A way through the gateway: the listener's protocol, and whether its client sends or receives."""

    listener: str
    sends: bool

    @property
    def source(self) -> str:
        return self.listener if self.sends else OTHER[self.listener]

    @property
    def sink(self) -> str:
        return OTHER[self.source]

    def __str__(self) -> str:
        return f"{LABELS[self.listener]} client {'sends' if self.sends else 'receives'}"


WAYS = [Way(listener, sends) for listener in SCHEMES for sends in (True, False)]


@dataclass(frozen=True)
class Pace:
    warm_seconds: float
    slice_seconds: float


NATIVE, JVM, COLD_JVM = Pace(0.15, 0.15), Pace(1.25, 0.3), Pace(10, 0.1)


class TunedActiveMQ(ActiveMQ6):
    label: ClassVar[str] = "ActiveMQ"
    module, main = "bench", "TunedActiveMQ"

    def start(self) -> None:
        self.java_options = JAVA_OPTIONS
        super().start()

    def listener(self, scheme: str) -> str:
        transformer = "&transport.transformer=jms&transport.tcpNoDelay=true" if scheme.startswith("amqp") else ""
        return (
            f"{super().listener(scheme)}?transport.ioBufferSize=65536&transport.socketBufferSize=1048576{transformer}"
        )


class TunedArtemis(Artemis):
    label: ClassVar[str] = "Artemis"

    def start(self) -> None:
        self.java_options = (*JAVA_OPTIONS, "-Dbrokerconfig.securityEnabled=false")
        super().start()

    def listener(self, scheme: str) -> str:
        buffers = "tcpSendBufferSize=1048576;tcpReceiveBufferSize=1048576"
        # Without advisories, ActiveMQ's client refuses to reply to a temporary queue.
        listener = super().listener(scheme).replace("supportAdvisory=false", "supportAdvisory=true")
        return f"{listener};{buffers};amqpMinLargeMessageSize=-1;amqpDuplicateDetection=false"


def _options(lab: Lab, workload: Workload, way: Way, pid: int, pace: Pace) -> dict[str, object]:
    run = lab.next_run()
    return {
        "replay": lab.tape(workload.messages, way.source),
        "expect": lab.tape(workload.messages, way.sink),
        "run": run,
        "queue": lab.queue(run),
        "window": workload.messages.window,
        "selector": workload.selector,
        "pid": pid,
        "warm_ms": lab.ms(pace.warm_seconds),
        "slice_ms": lab.ms(pace.slice_seconds),
        "slices": SLICES,
    }


def ends(way: Way, client: str, broker: str) -> dict[str, object]:
    return {"source": client, "sink": broker} if way.sends else {"source": broker, "sink": client}


def _dial(protocol: str, port: int, tls: bool = False) -> str:
    return f"{protocol}:{'tls' if tls else 'dial'}:{port}"


@contextmanager
def gateway(lab: Lab, listener: str, port: int, workload: Workload, options: Sequence[str] = ()) -> Iterator[Gateway]:
    """With default settings, in front of a broker at `port`."""
    tls = ["--tls-cert", lab.certificates.cert, "--tls-key", lab.certificates.key] if workload.tls else []
    with Gateway(
        f"{SCHEMES[OTHER[listener]][0]}://{HOST}:{port}",
        rules=workload.rules,
        options=[*tls, *options],
        scheme=SCHEMES[listener][workload.tls],
        workers=len(os.sched_getaffinity(0)),
    ) as running:
        yield running


@contextmanager
def profiled(lab: Lab, pid: int, name: str) -> Iterator[None]:
    with ExitStack() as stack:
        if lab.profiles:
            lab.profiles.mkdir(parents=True, exist_ok=True)
            output = lab.profiles / f"{name.replace(' ', '-')}.data"
            command = ["perf", "record", "--quiet", "-F", "10000", "-o", str(output), "-p", str(pid)]
            stack.callback(stack.enter_context(subprocess.Popen(command)).send_signal, signal.SIGINT)
        yield


def through_gateway(
    lab: Lab, workload: Workload, way: Way, options: Sequence[str] = (), spoil: str | None = None
) -> tuple[Measurement, int]:
    """Also gives the gateway's peak memory."""
    port = free_port()
    with gateway(lab, way.listener, port, workload, options) as running:
        pid = running.process.pid
        settings = {
            **_options(lab, workload, way, pid, NATIVE),
            **ends(way, _dial(way.listener, running.port, workload.tls), f"{OTHER[way.listener]}:listen:{port}"),
            "expect": lab.tape(workload.expected(way.sink), way.sink),
            "spoil": spoil,
        }
        with profiled(lab, pid, f"{workload.name} {way}"), load.started(settings) as traffic:
            return traffic.measurement(), load.memory(pid, "VmHWM")


def through_broker(lab: Lab, broker: Broker, workload: Workload, way: Way, pace: Pace) -> Measurement:
    """TLS is on the leg that has it at the gateway."""

    def end(protocol: str) -> str:
        tls = workload.tls and protocol == way.listener
        return _dial(protocol, broker.ports[SCHEMES[protocol][tls]], tls)

    settings = {**_options(lab, workload, way, broker.process.pid, pace), "source": end(way.source)}
    with load.started({**settings, "sink": end(way.sink)}) as traffic:
        return traffic.measurement()


def through_bridge(lab: Lab, workload: Workload, way: Way, pace: Pace) -> Measurement:
    """The bridge is a client on both sides, so it leaves TLS and selectors to brokers that are not counted."""
    ports = {protocol: free_port() for protocol in SCHEMES}
    # Sends that Qpid JMS holds for lack of credit can be overtaken.
    settings = {**_options(lab, workload, way, lab.bridge.pid, pace), "any_order": 1}
    listeners = {protocol: f"{protocol}:listen:{port}" for protocol, port in ports.items()}
    urls = {
        "openwire": f"tcp://{HOST}:{ports['openwire']}?ioBufferSize=65536&jms.useAsyncSend=true"
        "&jms.copyMessageOnSend=false&jms.optimizeAcknowledge=true&jms.alwaysSessionAsync=false",
        "amqp": client_url("amqp", ports["amqp"], streaming=True),
    }
    try:
        with load.started({**settings, "source": listeners[way.source], "sink": listeners[way.sink]}) as traffic:
            lab.bridge.ask("bridge", {"from": urls[way.source], "to": urls[way.sink], "queue": settings["queue"]})
            return traffic.measurement()
    finally:
        lab.bridge.ask("close")


@contextmanager
def haproxy(lab: Lab, upstream_port: int) -> Iterator[tuple[int, int]]:
    """Gives its port and pid."""
    port, configuration = free_port(), lab.folder / "haproxy.cfg"
    configuration.write_text(
        "global\n maxconn 100\n"
        "defaults\n mode tcp\n timeout connect 10s\n timeout client 5m\n timeout server 5m\n"
        f"listen relay\n bind {HOST}:{port}\n server broker {HOST}:{upstream_port}\n"
    )
    relay = Process(["haproxy", "-db", "-f", configuration], lab.folder / "haproxy.log")
    try:
        relay.wait_ready(lambda: accepts(port))
        yield port, relay.pid
    finally:
        relay.kill()


def untranslated(lab: Lab, workload: Workload, way: Way, *, relayed: bool) -> Measurement:
    """The client's protocol all the way, through HAProxy or through nothing."""
    port = free_port()
    tape = lab.tape(workload.messages, way.listener)
    with ExitStack() as stack:
        dialled, pid = stack.enter_context(haproxy(lab, port)) if relayed else (port, os.getpid())
        settings = {
            **_options(lab, workload, way, pid, NATIVE),
            **ends(way, _dial(way.listener, dialled), f"{way.listener}:listen:{port}"),
        }
        return stack.enter_context(load.started({**settings, "replay": tape, "expect": tape})).measurement()
