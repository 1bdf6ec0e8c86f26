"""Runs the JUnit suite in tests/peers/behaviour: on ActiveMQ itself, which proves it, and then through the gateway.

JMSGATE_BEHAVIOUR=PATTERN narrows it to the Java tests whose "Class.method" matches. This file also runs it on any URL:

    PYTHONPATH=tests python tests/interop/test_behaviour.py tcp://127.0.0.1:61616 rabbitmq Topics.noLocal
"""

import argparse
import json
import os
import re
import subprocess
import sys

import pytest

from harness import java
from harness.broker import LIMITED_PASSWORD, LIMITED_USER, PASSWORD, USER

# Each target, with the broker at its far end.
TARGETS = {
    "direct": "activemq6",
    "rabbitmq": "rabbitmq",
    "artemis": "artemis",
    "activemq": "activemq6",
    "chain": "activemq6",
}
RULES = [{"match": {"destination": "queue://exclusive.>"}, "queue": {"single_active_consumer": True}}]
TIME_LIMIT = 400


def suite_command(client, target, url, second_url, pattern, patience=20):
    settings = {
        "target": target,
        "url": url,
        "second-url": second_url,
        "user": USER,
        "password": PASSWORD,
        "limited-user": LIMITED_USER,
        "limited-password": LIMITED_PASSWORD,
        "patience": patience,
    }
    options = [*java.QUICK_START, *(f"-Dbehaviour.{key}={value}" for key, value in settings.items())]
    return [*java.command(f"behaviour/v{client}", "behaviour.Main", options), pattern]


def check_passes(command):
    # The clients' own log goes to standard error, which pytest shows after the report.
    run = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", errors="replace", timeout=TIME_LIMIT)
    if run.returncode != 0 or not re.search(r"^[1-9]\d* passed, 0 failed$", run.stdout, re.MULTILINE):
        names = re.findall(r"^FAILED (.*)", run.stdout, re.MULTILINE)
        pytest.fail(f"{len(names)} Java tests failed: {', '.join(names)}\n\n{run.stdout}", pytrace=False)


def start_target(target, broker, start_gateway):
    if target == "direct":
        return broker.openwire_url
    upstream = start_gateway(broker.openwire_url, rules=RULES).url if target == "chain" else broker.amqp_url
    return start_gateway(upstream, rules=RULES).url


@pytest.mark.timeout(TIME_LIMIT + 200)  # a first run also builds the suite
@pytest.mark.parametrize("client", ["6", "5"], ids="client{}".format)
@pytest.mark.parametrize("target", TARGETS)
def test_behaviour(target, client, brokers, start_gateway):
    url, second_url = (start_target(target, brokers(TARGETS[target]), start_gateway) for _ in range(2))
    check_passes(suite_command(client, target, url, second_url, os.environ.get("JMSGATE_BEHAVIOUR", "")))


@pytest.mark.timeout(TIME_LIMIT + 200)
def test_behaviour_on_a_broker_without_a_profile(brokers, start_gateway):
    """Broker-J has no topics by name, and here neither priorities, groups nor a limited user."""
    rules = [{"match": {"destination": "topic://>"}, "address": "amq.topic/$1"}]
    url, second_url = (start_gateway(brokers("qpid").amqp_url, rules=rules).url for _ in range(2))
    refused = "Browse|Scheduling|[vV]irtual|ildcard|exclusive|serverWithholds|grammarOnAQueue|headersAreSelectable"
    check_passes(suite_command("6", "generic", url, second_url, f"^(?!.*({refused}|Priorities|Affinity|denied))"))


def main():
    parser = argparse.ArgumentParser(description=f"A gateway needs these rules: {json.dumps({'rules': RULES})}")
    parser.add_argument("url")
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("pattern", nargs="?", default="", help='a regular expression to find in "Class.method"')
    parser.add_argument("--client", choices=["6", "5"], default="6")
    parser.add_argument("--second-url", help="another gateway on the same broker (default: the same one)")
    parser.add_argument("--patience", type=int, default=20, help="seconds to wait for a message")
    given = parser.parse_args()
    second_url = given.second_url or given.url
    return subprocess.call(
        suite_command(given.client, given.target, given.url, second_url, given.pattern, given.patience)
    )


if __name__ == "__main__":
    sys.exit(main())
