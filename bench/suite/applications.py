"""Stock clients on real brokers: through the gateway, through HAProxy, and directly."""

import statistics
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from harness.broker import Broker, unique
from harness.process import Unavailable
from harness.rabbitmq import RabbitMQ

from . import contestants, load
from .contestants import LABELS, OTHER, SCHEMES, TunedActiveMQ, TunedArtemis
from .lab import Lab, client_url
from .latency import beside_relay
from .report import Table, figure, verdict
from .workloads import PLAIN

SCENARIOS = ("streaming", "synchronous", "transactions", "fan-out", "request-reply")
STREAMING = ("streaming", "fan-out")
WARM_SECONDS, ROUND_SECONDS, ROUNDS = 1.5, 0.8, 5
NATIVE_SHARE = 0.9


@dataclass(frozen=True)
class Door:
    """Where a client connects, and the process whose CPU time counts."""

    protocol: str
    port: int
    pid: int | None = None


@dataclass(frozen=True)
class Outcome:
    rate: float
    cpu_us: float
    median_us: float
    p99_us: float


def port_of(broker: Broker, protocol: str) -> int:
    return broker.ports[SCHEMES[protocol][0]]


def play(lab: Lab, broker: Broker, scenario: str, door: Door, ms: int, direct_url: str = "") -> Outcome:
    queue = unique("bench")
    broker.ensure_queue(queue)
    # Elsewhere Qpid JMS finds a destination by its JMS name.
    if isinstance(broker, RabbitMQ) and door.protocol == "amqp":
        queue = broker.queue_address(queue)
    words = {
        "url": client_url(door.protocol, door.port, scenario in STREAMING),
        "direct": direct_url,
        "queue": queue,
        "ms": ms,
        **PLAIN[1].messages.words(lab.seed),
    }
    before = load.cpu_seconds(door.pid) if door.pid else 0
    messages, elapsed_ns, median_ns, p99_ns = lab.clients.ask(scenario, words)
    used = load.cpu_seconds(door.pid) - before if door.pid else 0
    return Outcome(messages / elapsed_ns * 1e9, used / messages * 1e6, median_ns / 1000, p99_ns / 1000)


def _compare(lab: Lab, broker: Broker, scenario: str, doors: Sequence[Door], scale: float = 1) -> list[Outcome]:
    """The doors take turns, so that a JVM that is still getting faster favours none; each figure is a median."""
    for door in doors:
        play(lab, broker, scenario, door, lab.ms(WARM_SECONDS * scale))
    ms = lab.ms(ROUND_SECONDS * scale)
    rounds = [[vars(play(lab, broker, scenario, door, ms)).values() for door in doors] for _ in range(ROUNDS)]
    return [Outcome(*map(statistics.median, zip(*turns, strict=True))) for turns in zip(*rounds, strict=True)]


def beside_haproxy(lab: Lab) -> Iterator[Table]:
    headings = ["Client, broker", "Scenario", "CPU µs", "msg/s", "Direct median / p99 µs"]
    table = Table("applications", [*headings, "Added median µs", "Added p99 µs"])
    for listener, kind in (("openwire", TunedArtemis), ("amqp", TunedActiveMQ)):
        setting = f"{LABELS[listener]}, {kind.label}"
        if not (scenarios := [scenario for scenario in SCENARIOS if lab.wants(f"{scenario}, {setting}")]):
            continue
        broker = lab.broker(kind)
        with (
            contestants.gateway(lab, listener, port_of(broker, OTHER[listener]), PLAIN[1]) as gateway,
            contestants.haproxy(lab, port_of(broker, listener)) as relay,
        ):
            ours = Door(listener, gateway.port, gateway.process.pid)
            doors = (Door(listener, port_of(broker, listener)), Door(listener, *relay), ours)
            for scenario in scenarios:
                with contestants.profiled(lab, gateway.process.pid, f"{scenario} {listener}"):
                    outcomes = lab.attempt(f"{scenario}, {setting}", partial(_compare, lab, broker, scenario, doors))
                if outcomes:
                    table.add(setting, scenario, *_relay_columns(scenario, *outcomes))
    yield table


def _relay_columns(scenario: str, direct: Outcome, relayed: Outcome, ours: Outcome) -> list[str]:
    columns = [beside_relay(ours.cpu_us, relayed.cpu_us), f"{figure(ours.rate)} / {figure(relayed.rate)}"]
    if scenario in STREAMING:  # a step is then a send that waits for nothing
        return columns
    return [
        *columns,
        f"{figure(direct.median_us)} / {figure(direct.p99_us)}",
        beside_relay(ours.median_us - direct.median_us, relayed.median_us - direct.median_us),
        beside_relay(ours.p99_us - direct.p99_us, relayed.p99_us - direct.p99_us),
    ]


def end_to_end(lab: Lab) -> Iterator[Table]:
    table = Table("end-to-end", ["Broker", "Scenario", "Qpid JMS msg/s", "Through jmsgate msg/s", "≥ 90%"])
    kinds: dict[str, type[Broker]] = {"Artemis": TunedArtemis, "RabbitMQ": RabbitMQ}
    for name, kind in kinds.items():
        for scenario in (scenario for scenario in SCENARIOS[:2] if lab.wants(f"{scenario}, {name}")):
            try:
                broker = lab.broker(kind)
            except Unavailable as absence:
                print(f"  {scenario}, {name} is left out: {absence}", file=sys.stderr)
                continue
            with contestants.gateway(lab, "openwire", port_of(broker, "amqp"), PLAIN[1]) as gateway:
                doors = (Door("amqp", port_of(broker, "amqp")), Door("openwire", gateway.port))
                if outcomes := lab.attempt(f"{scenario}, {name}", partial(_compare, lab, broker, scenario, doors, 2)):
                    native, ours = (outcome.rate for outcome in outcomes)
                    table.add(
                        name, scenario, native, ours, f"{ours / native:.0%} {verdict(ours >= NATIVE_SHARE * native)}"
                    )
    yield table
