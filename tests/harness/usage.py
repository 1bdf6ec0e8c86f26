"""What the optimised gateway uses of the machine. A sanitizer's own memory would hide it."""

import os
import re
from pathlib import Path

from .gateway import Gateway
from .paths import ROOT

MIB = 1024 * 1024


class ReleaseGateway(Gateway):
    """Runs $JMSGATE_RELEASE, or else build/jmsgate."""

    def command(self) -> list[object]:
        return [Path(os.environ.get("JMSGATE_RELEASE", ROOT / "build" / "jmsgate")).resolve(), *super().command()[1:]]

    @property
    def _proc(self) -> Path:
        return Path("/proc") / str(self.process.pid)

    def memory(self, field: str = "VmHWM") -> int:
        """In bytes. VmHWM is the peak of resident memory, and RssAnon what is resident now, less mapped files."""
        [kib] = re.findall(rf"^{field}:\s*(\d+)", (self._proc / "status").read_text(), re.MULTILINE)
        return int(kib) * 1024

    def descriptors(self) -> int:
        return len(os.listdir(self._proc / "fd"))

    def cpu_seconds(self) -> float:
        return sum(int(path.read_text().split()[0]) for path in self._proc.glob("task/*/schedstat")) / 1e9
