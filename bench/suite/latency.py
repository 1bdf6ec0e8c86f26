"""One message at a time between the minimal ends, where no JVM hides what the process between them adds."""

from collections.abc import Iterator
from functools import partial

from . import contestants
from .contestants import WAYS, Way
from .lab import Lab
from .report import Table, figure, verdict
from .workloads import ONE_AT_A_TIME

RELAY_FACTOR = 1.5


def beside_relay(ours: float, relays: float) -> str:
    """Ours, then HAProxy's."""
    return f"{figure(ours)} / {figure(relays)} {verdict(ours <= RELAY_FACTOR * relays)}"


def _row(lab: Lab, way: Way) -> list[object]:
    direct = contestants.untranslated(lab, ONE_AT_A_TIME, way, relayed=False)
    relayed = contestants.untranslated(lab, ONE_AT_A_TIME, way, relayed=True)
    ours, _ = contestants.through_gateway(lab, ONE_AT_A_TIME, way)
    percentiles = zip(direct.latency_us, ours.latency_us, relayed.latency_us, strict=True)
    return [
        way,
        beside_relay(ours.median.cpu_us, relayed.median.cpu_us),
        " / ".join(map(figure, direct.latency_us)),
        *(beside_relay(gateway - base, relay - base) for base, gateway, relay in percentiles),
    ]


def latency(lab: Lab) -> Iterator[Table]:
    table = Table("latency", ["Way", "CPU µs", "Direct median / p99 µs", "Added median µs", "Added p99 µs"])
    for way in WAYS:
        name = f"one at a time, {way}"
        if lab.wants(name) and (row := lab.attempt(name, partial(_row, lab, way))):
            table.add(*row)
    yield table
