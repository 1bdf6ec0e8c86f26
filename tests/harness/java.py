"""Builds the Maven modules of tests/peers when they are out of date, and gives the commands that run them."""

import hashlib
import os
import re
import subprocess
from collections.abc import Sequence

from .paths import CACHE, ROOT, locked

PEERS = ROOT / "tests" / "peers"
# Tests are short, so starting fast matters more than peak speed.
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto", "-XX:-UsePerfData")


def _digest(module: str) -> str:
    """Covers the module's whole top folder, since the variants of one peer share their source."""
    digest = hashlib.sha256(str(CACHE).encode())
    for path in [PEERS / "pom.xml", *sorted((PEERS / module.split("/")[0]).rglob("*"))]:
        if path.is_file() and "target" not in path.relative_to(PEERS).parts:
            digest.update(str(path.relative_to(PEERS)).encode() + path.read_bytes())
    return digest.hexdigest()


def _is_current(module: str) -> bool:
    target = PEERS / module / "target"
    if not (target / "built").exists() or (target / "built").read_text() != _digest(module):
        return False
    return all(os.path.exists(jar) for jar in (target / "classpath.txt").read_text().split(os.pathsep))


def build(*modules: str) -> None:
    with locked(PEERS / "target" / "lock"):
        stale = [module for module in modules if not _is_current(module)]
        if not stale:
            return
        maven = subprocess.run(
            ["mvn", "-B", "-q", f"-Dmaven.repo.local={CACHE / 'm2'}", "-pl", ",".join(stale), "compile"],
            cwd=PEERS,
            env={**os.environ, "MAVEN_OPTS": " ".join([*QUICK_START, os.environ.get("MAVEN_OPTS", "")])},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if maven.returncode:
            raise RuntimeError(f"Maven could not build {', '.join(stale)}:\n{maven.stdout}")
        for module in stale:
            (PEERS / module / "target" / "built").write_text(_digest(module))


def classpath(module: str) -> str:
    build(module)
    target = PEERS / module / "target"
    return f"{target / 'classes'}{os.pathsep}{(target / 'classpath.txt').read_text()}"


def command(module: str, main: str, options: Sequence[str] = QUICK_START) -> list[str]:
    """`module` is a folder under tests/peers, such as "driver/v6"."""
    return ["java", *options, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classpath(module), main]


if __name__ == "__main__":
    build(*(name for name in re.findall("<module>(.*)</module>", (PEERS / "pom.xml").read_text()) if name != "bench"))
