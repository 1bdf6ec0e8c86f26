"""Memory, time to ready, and the round trips of opening and closing for each message."""

import resource
import statistics
import time
from collections.abc import Iterator
from functools import partial

from harness.broker import Broker
from harness.process import Process, accepts, free_port

from . import contestants, load
from .applications import Door, play, port_of
from .contestants import LABELS, OTHER, TunedActiveMQ, TunedArtemis
from .lab import Lab, client_url
from .report import Table, figure, verdict
from .slow_link import ROUND_TRIP_SECONDS, slow_link
from .workloads import KIB, MIB, PLAIN

CONNECTIONS, SPARE_FILES, STARTS = 10_000, 100, 9
IDLE_MIB, CONNECTION_KIB, READY_MS = 10, 64, 50


def _ready_ms(lab: Lab, listener: str) -> float:
    """From fork to the first accepted connection."""
    with contestants.gateway(lab, listener, free_port(), PLAIN[1]) as gateway:
        command, port = gateway.command(), gateway.port
        gateway.stop()
        times = []
        for _ in range(STARTS):
            started = time.perf_counter()
            process = Process(command, lab.folder / "start.log")
            while not accepts(port) and process.child.poll() is None:
                time.sleep(0.0005)
            times.append((time.perf_counter() - started) * 1000)
            process.terminate()
        return statistics.median(times)


def _memory(lab: Lab, listener: str, connections: int) -> tuple[float, float]:
    """Resident MiB with no client, and KiB more for each one that has logged in, its broker connection included."""
    port = free_port()
    with contestants.gateway(lab, listener, port, PLAIN[1]) as gateway:
        idle = load.memory(gateway.process.pid)
        options = {
            "source": f"{listener}:dial:{gateway.port}",
            "sink": f"{OTHER[listener]}:listen:{port}",
            "replay": lab.tape(PLAIN[0].messages, listener),
            "idle": connections,
        }
        with load.started(options) as clients:
            clients.expect("idle")
            return idle / MIB, (load.memory(gateway.process.pid) - idle) / connections / KIB


def _under(value: float, limit: float) -> str:
    return f"{figure(value)} {verdict(value <= limit)}"


def _sizes(lab: Lab) -> Table:
    _, files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    connections = min(CONNECTIONS // (10 if lab.quick else 1), (files - SPARE_FILES) // 2)
    each = f"KiB each of {connections:,} idle connections ≤ {CONNECTION_KIB}"
    table = Table("footprint", ["Listener", f"Idle MiB < {IDLE_MIB}", each, f"Ready in ms ≤ {READY_MS}"])
    for listener, label in LABELS.items():
        name = f"memory, {label}"
        if lab.wants(name) and (sizes := lab.attempt(name, partial(_memory, lab, listener, connections))):
            ready = _under(_ready_ms(lab, listener), READY_MS)
            table.add(label, _under(sizes[0], IDLE_MIB), _under(sizes[1], CONNECTION_KIB), ready)
    return table


def _round_trips(lab: Lab, broker: Broker, listener: str, scenario: str) -> list[int]:
    """Those of the broker's own kind of client, then those through the gateway."""
    native = OTHER[listener]
    direct = client_url(native, port_of(broker, native), streaming=False)
    with slow_link(port_of(broker, native)) as port, contestants.gateway(lab, listener, port, PLAIN[1]) as gateway:
        doors = (Door(native, port), Door(listener, gateway.port))
        outcomes = [play(lab, broker, scenario, door, 1000, direct) for door in doors]
    return [int(outcome.median_us / 1e6 / ROUND_TRIP_SECONDS) for outcome in outcomes]


def _reopening(lab: Lab) -> Table:
    table = Table("round-trips", ["Client, broker", "For each message", "The broker's own client", "Through jmsgate"])
    for listener, kind in (("openwire", TunedArtemis), ("amqp", TunedActiveMQ)):
        for role in ("producer", "consumer"):
            setting = f"{LABELS[listener]}, {kind.label}"
            if not lab.peers or not lab.wants(name := f"round trips of a {role}, {setting}"):
                continue
            if trips := lab.attempt(name, partial(_round_trips, lab, lab.broker(kind), listener, f"reopen-{role}")):
                table.add(setting, f"session and {role}", trips[0], f"{trips[1]} {verdict(trips[1] <= trips[0])}")
    return table


def footprint(lab: Lab) -> Iterator[Table]:
    yield _sizes(lab)
    yield _reopening(lab)
