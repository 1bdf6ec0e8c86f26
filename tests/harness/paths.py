"""Where things are."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jmsgate"


def gateway_binary() -> Path:
    return Path(os.environ.get("JMSGATE") or ROOT / "build" / "jmsgate").resolve()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps two test runs from building the same thing at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
