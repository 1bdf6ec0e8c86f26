"""The duplicate window: by itself with its journal, and shared through Valkey or Redis."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial

from harness.redis import Redis

from . import contestants, load
from .clients import Failed
from .contestants import WAYS
from .lab import Lab
from .report import Table, figure, verdict
from .workloads import SHARED_WINDOW

SHARED_RATE = 50_000
LIVE_IDS = 30_000_000
# By words in the name of one of bench-window's figures, and in that figure's unit.
CEILINGS = {"while growing": 500, "as many ids expire": 500, "per live id": 32, "Longest turn": 2, "Restart": 5}


def _target(name: str, value: float, unit: str) -> str | None:
    if unit == "/s":
        return f"≥ {SHARED_RATE:,} {verdict(value >= SHARED_RATE)}"
    return next((f"≤ {most} {verdict(value <= most)}" for words, most in CEILINGS.items() if words in name), None)


def _alone(lab: Lab) -> Table:
    live = LIVE_IDS // (100 if lab.quick else 1)
    # Beside the build, since /tmp may be kept in memory.
    with tempfile.TemporaryDirectory(dir=load.tool("bench-window").parent) as folder:
        done = subprocess.run([load.tool("bench-window"), folder, str(live)], capture_output=True, text=True)
    if done.returncode:
        raise Failed(done.stderr)
    table = Table("window", [f"With {live:,} live ids", "Measured", "Target"])
    for line in done.stdout.splitlines()[2:]:
        _, name, measured, _ = map(str.strip, line.split("|"))
        value, unit = measured.split()
        table.add(name, f"{figure(float(value))} {unit}", _target(name, float(value), unit))
    return table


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
    if lab.wants(name := "the window alone") and (table := lab.attempt(name, partial(_alone, lab))):
        yield table
    yield _shared(lab)
