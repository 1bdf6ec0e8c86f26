"""Runs bench-load, and reads a process's CPU time and memory."""

import re
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.paths import gateway_binary

from .clients import Failed


def tool(name: str) -> Path:
    return gateway_binary().parent / "bench" / name


def memory(pid: int, field: str = "VmRSS") -> int:
    """In bytes; VmHWM is the peak."""
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024


def cpu_seconds(pid: int) -> float:
    """User and system time of all threads, from the clock that clock_getcpuclockid names."""
    return time.clock_gettime(~pid << 3 | 2)


@dataclass(frozen=True)
class Slice:
    messages: int
    wall_ns: int
    cpu_ns: int

    @property
    def cpu_us(self) -> float:
        """Per message."""
        return self.cpu_ns / self.messages / 1000

    @property
    def rate(self) -> float:
        return self.messages / self.wall_ns * 1e9


@dataclass(frozen=True)
class Measurement:
    slices: list[Slice]
    latency_us: tuple[float, ...]  # median and p99, with one message at a time

    @property
    def median(self) -> Slice:
        middle = statistics.median_high(piece.cpu_us for piece in self.slices)
        return next(piece for piece in self.slices if piece.cpu_us == middle)


class Load:
    def __init__(self, child: "subprocess.Popen[str]") -> None:
        self._child = child

    def expect(self, word: str) -> None:
        assert self._child.stdout
        if (line := self._child.stdout.readline().strip()) != word:
            raise Failed(line)

    def finish(self) -> list[str]:
        assert self._child.stdout
        lines = self._child.stdout.read().splitlines()
        if self._child.wait():
            raise Failed("\n".join(lines[-3:]) or f"bench-load ended with status {self._child.returncode}")
        return lines

    def measurement(self) -> Measurement:
        lines = [line.split() for line in self.finish()]
        return Measurement(
            [Slice(*map(int, numbers)) for word, *numbers in lines if word == "slice"],
            tuple(int(ns) / 1000 for word, *numbers in lines if word == "latency" for ns in numbers),
        )


@contextmanager
def started(options: Mapping[str, object]) -> Iterator[Load]:
    """bench/load/main.c lists the options."""
    command = [str(tool("bench-load")), *(f"{key}={value}" for key, value in options.items() if value is not None)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True) as child:
        try:
            load = Load(child)
            load.expect("ready")
            yield load
        finally:
            child.kill()
