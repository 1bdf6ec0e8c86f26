"""Runs the real binary."""

import json
import re
import shutil
import signal
import tempfile
import urllib.error
import urllib.request
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .paths import gateway_binary
from .process import HOST, Process, accepts, free_port, wait_until

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|runtime error: ")
SANITIZER_OPTIONS = {"UBSAN_OPTIONS": "print_stacktrace=1:halt_on_error=1"}
_http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Gateway:
    """One `jmsgate run` with a state folder of its own. Use it in a `with` block.

    It listens for the protocol opposite to the upstream's unless `scheme` says otherwise. `rules` is a list of rules,
    and `options` are further command-line words. Stopping it fails on a sanitizer report or an exit status but 0.
    """

    def __init__(
        self,
        upstream: str,
        *,
        rules: Sequence[Mapping[str, Any]] | None = None,
        options: Sequence[object] = (),
        scheme: str | None = None,
        port: int | None = None,
        workers: int = 2,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.upstream, self.options, self.workers = upstream, list(options), workers
        self.env = {**SANITIZER_OPTIONS, **(env or {})}
        self.port, self.admin_port = port or free_port(), free_port()
        self.url = f"{scheme or ('tcp' if upstream.startswith('amqp') else 'amqp')}://{HOST}:{self.port}"
        self.folder = Path(tempfile.mkdtemp(prefix="jmsgate-gateway-"))
        self.state_dir = self.folder / "state"
        self.rules_file = self.folder / "rules.json"
        self.running = False
        if rules is not None:
            self.write_rules(rules)
            self.options += ["--mappings", self.rules_file]

    def __enter__(self) -> "Gateway":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.stop()
        finally:
            shutil.rmtree(self.folder)

    def command(self) -> list[object]:
        return [
            *(gateway_binary(), "run", "--listen", self.url, "--upstream", self.upstream),
            *("--state-dir", self.state_dir, "--admin", f"{HOST}:{self.admin_port}", "--workers", self.workers),
            *self.options,
        ]

    def start(self) -> None:
        self.process = Process(self.command(), self.folder / "gateway.log", self.env)
        self.process.wait_ready(lambda: accepts(self.admin_port) and accepts(self.port), 30)
        self.running = True

    def stop(self) -> None:
        if self.running:
            self.running = False
            status = self.process.terminate()
            self._check(status == 0, f"exited with status {status}")

    def kill(self) -> None:
        self.running = False
        self.process.kill()
        self._check(self.process.child.returncode == -signal.SIGKILL, "had already exited")

    def restart(self) -> None:
        self.stop()
        self.start()

    def _check(self, condition: bool, problem: str) -> None:
        if SANITIZER_REPORT.search(self.log):
            condition, problem = False, "has a sanitizer report"
        if not condition:
            raise AssertionError(f"the gateway {problem}:\n{self.log[-12000:]}")

    def write_rules(self, rules: Sequence[Mapping[str, Any]]) -> None:
        self.rules_file.write_text(json.dumps({"rules": rules}))

    def reload(self) -> None:
        self.process.signal(signal.SIGHUP)

    @property
    def log(self) -> str:
        """Everything since the last start."""
        return self.process.log

    def log_lines(self, pattern: str) -> list[str]:
        return [line for line in self.log.splitlines() if re.search(pattern, line, re.IGNORECASE)]

    def wait_for_log(self, pattern: str) -> list[str]:
        return wait_until(lambda: self.log_lines(pattern), f"a log line that matches {pattern!r}", 10)

    def get(self, path: str) -> tuple[int, str]:
        """The status and body of an admin page."""
        try:
            with _http.open(f"http://{HOST}:{self.admin_port}{path}", timeout=10) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels."""
        series = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.get("/metrics")[1], re.MULTILINE)
        assert series, f"there is no metric {name}"
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for given, value in series if all(label in given for label in wanted))
