"""Keeps brokers running, so that many test runs pay for one start.

cd tests && python -m harness.serve --file /tmp/peers.json artemis rabbitmq &
JMSGATE_PEERS=/tmp/peers.json pytest
"""

import argparse
import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .broker import Broker
from .java_brokers import ActiveMQ5, ActiveMQ6, Artemis
from .rabbitmq import RabbitMQ
from .redis import Redis

BROKERS: dict[str, type[Broker]] = {kind.name: kind for kind in (Artemis, ActiveMQ6, ActiveMQ5, RabbitMQ, Redis)}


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--file", type=Path, required=True, help="where to write the ports, as JSON")
    parser.add_argument("brokers", nargs="+", choices=BROKERS)
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        running = {}
        for name in arguments.brokers:
            broker = stack.enter_context(BROKERS[name]())
            running[name] = {"ports": broker.ports, "pid": broker.process.pid, "log": str(broker.process.log_path)}
            print(name, *map(broker.url, broker.ports), flush=True)
        arguments.file.write_text(json.dumps(running, indent=2))
        stack.callback(arguments.file.unlink, missing_ok=True)
        signal.pause()


if __name__ == "__main__":
    main()
