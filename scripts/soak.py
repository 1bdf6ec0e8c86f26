"""What scripts/soak runs. It exits with 1 if memory or descriptors drift, or if a cost grows faster than its job."""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from harness import serve
from harness.broker import Broker, unique
from harness.driver import Driver
from harness.jms import CLIENT_ACKNOWLEDGE, TRANSACTED, Client, Session
from harness.process import wait_until
from harness.proxy import Proxy
from harness.usage import MIB, ReleaseGateway

# The scheme that the gateway speaks to the broker, and the stock client on its other side.
DIRECTIONS = {"amqp": "6", "tcp": "qpid"}
DRIFT = MIB
# The window rightly grows until its ids expire, so the soak keeps them for less than its warm-up.
RULES = [{"dedup": {"window": "10s"}}]


def visit(client: Client, proxy: Proxy, scheme: str, queue: str, number: int) -> None:
    """One connection's life. Every third is cut with a transaction open and messages unacknowledged."""
    connection = client.connect(proxy.url(scheme), client_id=f"{queue}-{number}")
    session, transacted = connection.session(), connection.session(TRANSACTED)
    temporary = session.java.createTemporaryQueue()
    subscriber = session.consumer(f"topic://{queue}", "n >= 0")
    session.send(f"topic://{queue}", {"a": "map"}, {"n": number}, reply_to=temporary)
    subscriber.receive()
    for part, size in enumerate((10, 1000, 200_000)):
        transacted.send(temporary, "x" * size, {"MessageDeduplicationId": f"{number}.{part}"})
    transacted.commit()
    transacted.consumer(temporary).receive()
    transacted.send(queue, "never committed")
    if number % 3 == 0:
        proxy.cut()
    client.close()


def soak_one(broker: Broker, upstream: str, minutes: float) -> bool:
    with ExitStack() as stack:
        gateway = ReleaseGateway(broker.url(upstream), rules=RULES)
        stack.enter_context(gateway)
        driver = stack.enter_context(Driver(DIRECTIONS[upstream], ["-Dorg.slf4j.simpleLogger.log.org.apache=off"]))
        proxy = stack.enter_context(Proxy(gateway.port))
        scheme, queue = gateway.url.partition(":")[0], unique()
        steady = stack.enter_context(Client(driver)).session(gateway.url)
        consumer = steady.consumer(queue)
        samples: list[tuple[int, int]] = []
        end = time.monotonic() + 60 * minutes
        while time.monotonic() < end:
            visit(Client(driver), proxy, scheme, queue, len(samples))
            steady.send_numbered(queue, 20, size=1000)
            if consumer.bodies(20) != [str(number).ljust(1000) for number in range(20)]:
                raise AssertionError("the steady connection got other messages than it sent")
            if len(samples) % 20 == 0:
                gateway.reload()
            time.sleep(0.5)
            samples.append((gateway.memory("RssAnon"), gateway.descriptors()))
    fifths = [samples[len(samples) * i // 5 : len(samples) * (i + 1) // 5] for i in range(5)]
    memory = [statistics.median(sample[0] for sample in fifth) for fifth in fifths]
    descriptors = [statistics.median(sample[1] for sample in fifth) for fifth in fifths]
    flat = memory[-1] <= memory[1] + DRIFT and descriptors[-1] <= descriptors[1] + 1
    print(
        f"{scheme} listener: {len(samples)} connections, {'flat' if flat else 'NOT FLAT'}. Medians by fifths:",
        *(
            f"{size / MIB:.2f} MiB and {count:.0f} descriptors;"
            for size, count in zip(memory, descriptors, strict=True)
        ),
    )
    return flat


def exchange(session: Session, queue: str, count: int) -> None:
    consumer = session.consumer(queue)
    if consumer.count_numbered(count) != count:
        raise AssertionError("a message is missing")


def message_size(session: Session, size: int) -> None:
    queue = unique()
    session.send_numbered(queue, 50, size=size)
    exchange(session, queue, 50)


def property_count(session: Session, count: int) -> None:
    queue, message = unique(), session.message("text", {f"property{i}": f"value {i}" for i in range(count)})
    consumer = session.consumer(queue)
    for _ in range(50):
        session.send(queue, message)
        consumer.java.receive(15_000).acknowledge()


def link_count(session: Session, count: int) -> None:
    topic = unique()
    for consumer in [session.consumer(f"topic://{topic}.{i % 10}") for i in range(count)]:
        consumer.close()


def backlog(session: Session, count: int) -> None:
    queue = unique()
    session.send_numbered(queue, count, size=1000, persistent=False)
    exchange(session, queue, count)
    session.java.recover()


JOBS: dict[Callable[[Session, int], None], int] = {
    message_size: 10_000,
    property_count: 20,
    link_count: 10,
    backlog: 500,
}


def cost(broker: Broker, upstream: str, driver: Driver, job: Callable[[Session, int], None], n: int) -> list[float]:
    """CPU milliseconds and MiB of peak memory, beyond those of a gateway with one idle connection."""
    gateway = ReleaseGateway(broker.url(upstream))
    with gateway, Client(driver) as client:
        session = client.session(gateway.url, CLIENT_ACKNOWLEDGE)
        cpu, memory = gateway.cpu_seconds(), gateway.memory()
        job(session, n)
        session.connection.close()
        wait_until(lambda: gateway.metric("jmsgate_connections") == 0, "the connection to end", 300)
        return [(gateway.cpu_seconds() - cpu) * 1000, (gateway.memory() - memory) / MIB]


def scale_one(broker: Broker, upstream: str) -> bool:
    linear = True
    with Driver(DIRECTIONS[upstream]) as driver:
        for job, usual in JOBS.items():
            costs = [cost(broker, upstream, driver, job, usual * factor) for factor in (1, 10, 100)]
            # Ten times the job may cost twenty times as much, and a little, before it is more than noise.
            fine = all(b <= 20 * a + 5 for pair in itertools.pairwise(costs) for a, b in zip(*pair, strict=True))
            figures = " | ".join(f"{cpu:.0f} ms, {memory:.1f} MiB" for cpu, memory in costs)
            print(f"| {upstream} upstream | {job.__name__}: {usual} | {figures} |", "" if fine else "NOT LINEAR")
            linear &= fine
    return linear


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("minutes", type=float, nargs="?", default=20)
    parser.add_argument("--scale", action="store_true")
    arguments = parser.parse_args()
    with serve.shared("activemq6") as broker, ThreadPoolExecutor() as pool:
        if arguments.scale:
            results = [scale_one(broker, upstream) for upstream in DIRECTIONS]
        else:
            results = list(pool.map(lambda upstream: soak_one(broker, upstream, arguments.minutes), DIRECTIONS))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
