"""Measures jmsgate beside its peers, checks that every message arrived intact, prints tables and draws a chart."""

import argparse
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from harness.paths import ROOT, gateway_binary

from . import applications, chart, footprint, latency, saturated, window
from .lab import Lab
from .report import Table, write_into

MANUAL = ROOT / "docs" / "performance.md"
GROUPS = ("plain", "features", "large", "latency", "applications", "end-to-end", "footprint", "window")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; default: all")
    parser.add_argument("--cells", default="", metavar="REGEX", help="only cells whose printed names match")
    parser.add_argument("--quick", action="store_true", help="a tenth of the time: a check, not a measurement")
    parser.add_argument("--no-peers", action="store_true", help="leave the peers out of the saturated groups")
    parser.add_argument("--seed", type=int, default=1, help="varies sizes, names and property sets")
    parser.add_argument("--profile", type=Path, metavar="DIR", help="keep perf's data on the gateway for each cell")
    parser.add_argument("--write-docs", action="store_true", help="put the results into docs/performance.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}; choose from {', '.join(GROUPS)}")
    if arguments.write_docs and (arguments.quick or arguments.cells or arguments.no_peers or arguments.profile):
        parser.error("--write-docs takes whole groups at full length, with their peers and without profiling")
    return arguments


def _machine(seed: int) -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [os.uname().machine]
    return f"Measured on {len(os.sched_getaffinity(0))} CPUs ({model[0]}), Linux {os.uname().release}, seed {seed}."


def _measure(lab: Lab, groups: list[str]) -> Iterator[Table]:
    """Prints every table, and gives those in which the gateway did not fail."""
    peers = saturated.Peers(lab)
    runners: dict[str, Callable[[], Iterator[Table]]] = {
        "plain": lambda: saturated.plain(lab, peers),
        "features": lambda: saturated.features(lab, peers),
        "large": lambda: saturated.large(lab, peers),
        "latency": lambda: latency.latency(lab),
        "applications": lambda: applications.beside_haproxy(lab),
        "end-to-end": lambda: applications.end_to_end(lab),
        "footprint": lambda: footprint.footprint(lab),
        "window": lambda: window.window(lab),
    }
    saturated.check_the_check(lab)
    failures = 0
    for group in groups:
        for table in runners[group]():
            if table.rows:
                print(f"\n{table.name}\n{table}\n", flush=True)
            if table.rows and len(lab.failures) == failures:
                yield table
            failures = len(lab.failures)


def main() -> int:
    arguments = _arguments()
    tables: list[Table] = []
    with ExitStack() as resources:
        folder = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="jmsgate-bench-")))
        lab = Lab(
            folder,
            arguments.seed,
            arguments.quick,
            arguments.cells,
            not arguments.no_peers,
            arguments.profile,
            resources,
        )
        for table in _measure(lab, arguments.groups or list(GROUPS)):
            tables.append(table)
            # At once, so that a late failure does not cost the whole run.
            if arguments.write_docs:
                write_into(MANUAL, "machine", _machine(arguments.seed))
                write_into(MANUAL, table.name, str(table))
    print(_machine(arguments.seed))
    bars = [bar for table in tables for bar in table.bars]
    picture = gateway_binary().parent / "performance.svg"
    if bars:
        picture.write_text(chart.draw(bars))
        print(f"The chart is {picture}")
    if arguments.write_docs and {"plain", "features"} <= {table.name for table in tables} and bars:
        MANUAL.with_suffix(".svg").write_text(picture.read_text())
    if lab.failures:
        print("The gateway failed in:", *lab.failures, sep="\n  ", file=sys.stderr)
    return 1 if lab.failures else 0


sys.exit(main())
