"""The Joram JMS conformance suite. All of it passes on ActiveMQ itself, and so must pass through the gateway."""

import re
import subprocess

import pytest

from harness import java
from harness.broker import PASSWORD, USER

TESTS_IN_THE_SUITE = 196
TIME_LIMIT = 400
pytestmark = pytest.mark.timeout(TIME_LIMIT + 200)  # a first run also builds the suite


def check_conformance(url):
    settings = {"url": url, "user": USER, "password": PASSWORD}
    options = [*java.QUICK_START, *(f"-Djoram.{key}={value}" for key, value in settings.items())]
    command = java.command("joram", "Joram", options)
    report = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=TIME_LIMIT, check=True).stdout
    if failures := re.findall(r"^FAILED (.*)$", report, re.MULTILINE):
        pytest.fail("\n".join([f"{len(failures)} Joram tests failed:", *sorted(failures)]), pytrace=False)
    assert len(re.findall(r"^PASSED ", report, re.MULTILINE)) == TESTS_IN_THE_SUITE


def test_activemq_itself_conforms(brokers):
    check_conformance(brokers("activemq6").openwire_url)


@pytest.mark.parametrize("amqp_broker", ["artemis", "rabbitmq"], indirect=True)
def test_gateway_conforms(gateway):
    check_conformance(gateway.url)
