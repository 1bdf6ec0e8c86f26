"""Keeps brokers running, so that many test runs pay for one start.

cd tests && python -m harness.serve --file /tmp/peers.json artemis rabbitmq &
JMSGATE_PEERS=/tmp/peers.json pytest

With --run COMMAND..., it runs that command with JMSGATE_PEERS set, and then stops them.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .broker import Broker
from .java_brokers import ActiveMQ5, ActiveMQ6, Artemis, Qpid
from .process import Unavailable
from .rabbitmq import RabbitMQ
from .redis import Redis

BROKERS: dict[str, type[Broker]] = {kind.name: kind for kind in (Artemis, ActiveMQ6, ActiveMQ5, RabbitMQ, Qpid, Redis)}


@contextmanager
def shared(name: str) -> Iterator[Broker]:
    """The broker that the file $JMSGATE_PEERS lists under this name, or else a new one."""
    file = os.environ.get("JMSGATE_PEERS")
    running = json.loads(Path(file).read_text()) if file else {}
    if name in running:
        yield BROKERS[name](ports=running[name]["ports"])
    else:
        with BROKERS[name]() as broker:
            yield broker


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--file", type=Path, required=True, help="where to write the ports, as JSON")
    parser.add_argument("brokers", nargs="+", choices=BROKERS)
    parser.add_argument("--run", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        running = {}
        for name in arguments.brokers:
            try:
                broker = stack.enter_context(BROKERS[name]())
            except Unavailable as missing:  # each of its tests is skipped, or under CI fails
                print(name, missing, flush=True)
                continue
            running[name] = {"ports": broker.ports, "pid": broker.process.pid, "log": str(broker.process.log_path)}
            print(name, *map(broker.url, broker.ports), flush=True)
        arguments.file.write_text(json.dumps(running, indent=2))
        stack.callback(arguments.file.unlink, missing_ok=True)
        if not arguments.run:
            signal.pause()
        return subprocess.call(arguments.run, env={**os.environ, "JMSGATE_PEERS": str(arguments.file.resolve())})


if __name__ == "__main__":
    sys.exit(main())
