"""A sender that never waits and a receiver that never lags: the gateway beside the translating peers and HAProxy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from . import contestants
from .clients import Failed
from .contestants import COLD_JVM, JVM, WAYS, Pace, TunedActiveMQ, TunedArtemis, Way
from .lab import Lab
from .load import Measurement, Slice
from .report import Bars, Table, figure, verdict
from .workloads import FEATURES, KIB, LARGE, MIB, PLAIN, Workload

PEERS = ("ActiveMQ", "Artemis", "bridge")
AIM_US = 2
MOST_GOES, STEADY = 3, 0.9
LOADED_MEMORY, MEMORY_PER_MESSAGE = 32 * MIB, 3


class Peers:
    """Measures each peer once for each direction and set of messages. A peer gets its best slice."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._warm: set[tuple[str, str]] = set()
        self._known: dict[object, Slice | None] = {}

    def _runner(self, name: str) -> Callable[[Workload, Way, Pace], Measurement]:
        if name == "bridge":
            return partial(contestants.through_bridge, self._lab)
        kind = TunedActiveMQ if name == "ActiveMQ" else TunedArtemis
        return partial(contestants.through_broker, self._lab, self._lab.broker(kind))

    def _measure(self, name: str, workload: Workload, way: Way) -> Slice:
        if (name, way.source) not in self._warm:
            self._warm.add((name, way.source))
            self._runner(name)(PLAIN[1], way, COLD_JVM)
        # A JVM whose last slice is clearly its best is still compiling, so it gets another go.
        slices: list[Slice] = []
        for _ in range(MOST_GOES):
            slices += self._runner(name)(workload, way, JVM).slices
            if slices[-1].cpu_us > STEADY * min(piece.cpu_us for piece in slices[:-2]):
                break
        return min(slices, key=lambda piece: piece.cpu_us)

    def cost(self, name: str, workload: Workload, way: Way) -> Slice | None:
        if not self._lab.peers or (name == "bridge" and (workload.tls or workload.selector)):
            return None
        key = (name, workload.messages, workload.selector, way.source, workload.tls and way.listener)
        if key not in self._known:
            measure = partial(self._measure, name, workload, way)
            self._known[key] = self._lab.attempt(f"{workload.name}, {way}: {name}", measure, ours=False)
        return self._known[key]


@dataclass(frozen=True)
class Cell:
    workload: Workload
    way: Way
    ours: Slice
    peak_memory: int
    peers: dict[str, Slice]

    @property
    def best_peer(self) -> str | None:
        return min(self.peers, key=lambda name: self.peers[name].cpu_us, default=None)

    def columns(self, target: float) -> list[object]:
        row: list[object] = [self.workload.name, self.way, self.ours.cpu_us, self.ours.rate]
        row += [self.peers[name].cpu_us if name in self.peers else None for name in PEERS]
        if not self.best_peer:
            return [*row, None, None]
        best = self.peers[self.best_peer]
        ratio = best.cpu_us / self.ours.cpu_us
        return [*row, best.rate, f"{figure(ratio)}× {verdict(ratio >= target)}"]

    def bars(self) -> Iterator[Bars]:
        if name := self.best_peer:
            yield Bars(self.workload.name, str(self.way), 1e6 / self.ours.cpu_us, 1e6 / self.peers[name].cpu_us, name)


def _cells(lab: Lab, peers: Peers, workloads: Sequence[Workload]) -> Iterator[Cell]:
    for workload in workloads:
        for way in WAYS:
            name = f"{workload.name}, {way}"
            if not lab.wants(name) or not workload.applies(way.sends):
                continue
            if ours := lab.attempt(name, partial(contestants.through_gateway, lab, workload, way)):
                costs = {peer: cost for peer in PEERS if (cost := peers.cost(peer, workload, way))}
                yield Cell(workload, way, ours[0].median, ours[1], costs)


def _table(name: str, target: int, *more: str) -> Table:
    peers = [f"{peer} µs" for peer in PEERS]
    return Table(name, ["Message", "Way", "jmsgate µs", "msg/s", *peers, "Best's msg/s", f"≥ {target}×", *more])


def check_the_check(lab: Lab) -> None:
    """A run counts only if a changed byte and a lost message would have been noticed, in either protocol."""
    for way in (way for way in WAYS if way.listener == "openwire"):
        for spoil, complaint in (("byte", "arrived changed"), ("loss", "arrived in place of")):
            try:
                contestants.through_gateway(lab, Workload("spoiled", PLAIN[1].messages), way, spoil=spoil)
                raise SystemExit(f"the check missed a spoiled message ({spoil}; {way})")
            except Failed as failure:
                if complaint not in str(failure):
                    raise SystemExit(f"a spoiled message ({spoil}; {way}) failed otherwise: {failure}") from None


def plain(lab: Lab, peers: Peers) -> Iterator[Table]:
    table = _table("plain", 10, f"≤ {AIM_US} µs", "HAProxy µs", "Peak MiB < 32")
    for cell in _cells(lab, peers, PLAIN):
        relay = partial(contestants.untranslated, lab, cell.workload, cell.way, relayed=True)
        floor = lab.attempt(f"{cell.workload.name}, {cell.way}: HAProxy", relay, ours=False) if lab.peers else None
        peak = f"{figure(cell.peak_memory / MIB)} {verdict(cell.peak_memory < LOADED_MEMORY)}"
        aim = verdict(cell.ours.cpu_us <= AIM_US) if cell.workload.messages.size == KIB else None
        table.add(*cell.columns(10), aim, floor and floor.median.cpu_us, peak)
        table.bars += cell.bars()
    yield table


def features(lab: Lab, peers: Peers) -> Iterator[Table]:
    table = _table("features", 4)
    for cell in _cells(lab, peers, FEATURES):
        table.add(*cell.columns(4))
        table.bars += cell.bars()
    yield table


def large(lab: Lab, peers: Peers) -> Iterator[Table]:
    table = _table("large", 2, "Peak MiB", "≤ 3× what is on its way")
    for cell in _cells(lab, peers, LARGE):
        share = cell.peak_memory / (cell.workload.messages.size * cell.workload.messages.window)
        table.add(*cell.columns(2), cell.peak_memory / MIB, f"{figure(share)}× {verdict(share <= MEMORY_PER_MESSAGE)}")
    yield table
