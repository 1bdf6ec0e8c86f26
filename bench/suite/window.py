"""The duplicate window: by itself with its journal, and shared through Valkey or Redis."""

from collections.abc import Iterator
from functools import partial

from harness.redis import Redis

from . import contestants
from .contestants import WAYS
from .lab import Lab
from .report import Table, figure, verdict
from .workloads import SHARED_WINDOW

SHARED_RATE = 50_000


def _shared(lab: Lab) -> Table:
    table = Table("shared-window", ["Way", "jmsgate µs", f"msg/s ≥ {SHARED_RATE:,}"])
    for way in WAYS:
        if not way.sends or not lab.wants(name := f"{SHARED_WINDOW.name}, {way}"):
            continue
        with Redis() as store:
            measure = partial(
                contestants.through_gateway, lab, SHARED_WINDOW, way, ["--dedup-store", store.url("redis")]
            )
            if outcome := lab.attempt(name, measure):
                typical = outcome[0].median
                table.add(way, typical.cpu_us, f"{figure(typical.rate)} {verdict(typical.rate >= SHARED_RATE)}")
    return table


def window(lab: Lab) -> Iterator[Table]:
    yield _shared(lab)
