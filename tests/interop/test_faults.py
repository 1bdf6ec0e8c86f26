"""Stock clients send numbered messages while everything around them fails.

JMSGATE_FAULT_SECONDS=300 makes each stage go on for that long, and adds the other brokers.
JMSGATE_FAULT_SEED repeats the order of faults of an earlier run.
"""

import os
import random
import signal
import time
from contextlib import ExitStack

import pytest

from harness.faults import FaultyProxy, History, Workload

SECONDS = float(os.environ.get("JMSGATE_FAULT_SECONDS", 0))
WAYS = ["artemis-amqp", "activemq6-tcp", *(["rabbitmq-amqp", "activemq6-amqp"] if SECONDS else [])]


class Nemesis:
    """A gateway with a proxy on either side, and the faults that can befall them."""

    def __init__(self, stack, start_gateway, broker, scheme, rules=()):
        seed = int(os.environ.get("JMSGATE_FAULT_SEED", random.randrange(10**6)))
        print(f"JMSGATE_FAULT_SEED={seed}")
        self.random, self.broker, self.rules = random.Random(seed), broker, list(rules)
        self.far = stack.enter_context(FaultyProxy(broker.ports[scheme]))
        self.gateway = start_gateway(self.far.url(scheme), rules=self.rules)
        self.near = stack.enter_context(FaultyProxy(self.gateway.port))

    def cut_client(self):
        self.near.cut_after(self.random.randrange(1, 4000))

    def lose_confirmations(self, proxy=None):
        proxy = proxy or self.near
        proxy.hold_replies()
        time.sleep(0.2)
        proxy.cut()

    def reload_rules(self):
        self.gateway.write_rules([*self.rules, {"properties": {"set": {"edition": self.random.randrange(1000)}}}])
        self.gateway.reload()

    def restart_gateway(self):
        self.gateway.restart()

    def cut_broker(self):
        self.far.cut_after(self.random.randrange(1, 4000))

    def lose_broker_outcomes(self):
        self.lose_confirmations(self.far)

    def kill_gateway(self):
        self.gateway.kill()
        self.gateway.start()

    def kill_broker(self):
        self.broker.kill()
        self.broker.start()

    def restart_broker(self):
        self.broker.restart()

    def pause_gateway(self):
        self._pause(self.gateway.process)

    def pause_broker(self):
        self._pause(self.broker.process)

    def _pause(self, process):
        process.signal(signal.SIGSTOP)
        time.sleep(self.random.uniform(0.1, 3 if SECONDS else 0.3))
        process.signal(signal.SIGCONT)

    def strike(self, workload, faults):
        """Each fault in random order, again and again until the time is up. The clients must recover from each."""
        end, count = time.monotonic() + SECONDS, 0
        workload.wait_for_progress()
        while not count or time.monotonic() < end:
            for fault in self.random.sample(faults, len(faults)):
                began = time.monotonic()
                fault()
                workload.wait_for_progress()
                print(f"{fault.__name__}: recovered after {time.monotonic() - began:.1f} s")
            count += len(faults)
        confirmed = sum(len(history.confirmed) for history in workload.histories.values())
        print(f"{count} faults, {confirmed} confirmed sends, {len(workload.exceptions)} exceptions")


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.mark.timeout(300 + 6 * SECONDS)
@pytest.mark.parametrize("route", WAYS)
def test_no_confirmed_send_is_lost(route, start_broker, start_gateway, clients, stack):
    name, scheme = route.split("-")
    nemesis = Nemesis(stack, start_gateway, start_broker(name, persistent=True), scheme)
    client = clients("6" if scheme == "amqp" else "qpid")
    client_side = [*[nemesis.cut_client] * 4, nemesis.lose_confirmations, nemesis.reload_rules, nemesis.restart_gateway]
    broker_side = [
        *[nemesis.cut_broker] * 3,
        *(nemesis.lose_broker_outcomes, nemesis.kill_gateway, nemesis.kill_broker),
        *(nemesis.pause_gateway, nemesis.pause_broker),
        *([nemesis.restart_broker, *client_side] if SECONDS else []),
    ]
    # Once the gateway may have missed the broker's outcome, a resend is rightly delivered again.
    for faults, once in ((client_side, True), (broker_side, False)):
        with Workload(client, nemesis.near.port) as workload:
            nemesis.strike(workload, faults)
        assert workload.violations(nemesis.gateway.url, once=once) == {}


def test_planted_faults_are_caught(brokers, start_gateway, jms, stack):
    broker = brokers("artemis")
    nemesis = Nemesis(stack, start_gateway, broker, "amqp", rules=[{"dedup": {"enabled": False}}])
    with Workload(jms, nemesis.near.port) as workload:
        nemesis.strike(workload, [nemesis.lose_confirmations] * 3)
    intruder = jms.session(nemesis.gateway.url)
    stolen = intruder.consumer(workload.queues["transacted"])
    stolen.receive()
    stolen.close()
    intruder.send(workload.queues["live"], "forged")
    found = workload.violations(nemesis.gateway.url, once=True)
    assert {name: list(kinds) for name, kinds in found.items()} == {
        "kept": ["duplicated"],
        "transacted": ["lost"],
        "live": ["never sent"],
    }


@pytest.mark.parametrize(
    ("received", "expected"),
    [
        ([0, 1, 2, 3], {}),
        ([0, 1, 2], {}),
        ([0, 3, 1, 2], {}),
        ([0, 2], {"lost": [1]}),
        ([0, 1, 2, 4], {"never sent": [4]}),
        ([0, 2, 1], {"out of order": [1]}),
        ([0, 1, 2, 1], {"duplicated": [1]}),
    ],
)
def test_checker(received, expected):
    assert History({0, 1, 2, 3}, {0, 1, 2}, received).violations(ordered=True, once=True) == expected
