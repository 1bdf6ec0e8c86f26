"""rhea, an AMQP client in JavaScript, on an OpenWire broker, with a stock JMS client opposite."""

import json
import os
import shutil
import subprocess

import pytest

from harness.broker import PASSWORD, USER
from harness.paths import CACHE, ROOT, locked

PEER = ROOT / "tests" / "peers" / "rhea"


@pytest.fixture(scope="session")
def node_modules():
    folder = CACHE / "rhea"
    with locked(CACHE / "rhea.lock"):
        wanted, installed = (PEER / "package.json").read_text(), folder / "installed.json"
        if not installed.exists() or installed.read_text() != wanted:
            folder.mkdir(exist_ok=True)
            shutil.copy(PEER / "package.json", folder)
            subprocess.run(["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=folder, check=True)
            installed.write_text(wanted)
    return folder / "node_modules"


@pytest.fixture
def rhea(node_modules, amqp_gateway, queue):
    """rhea(scenario) starts that scenario of client.js, and gives a function that waits for its result."""
    started = []

    def begin(scenario):
        command = ["node", PEER / "client.js", scenario, str(amqp_gateway.port), USER, PASSWORD, queue]
        child = subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, "NODE_PATH": str(node_modules)})
        started.append(child)
        return lambda: json.loads(child.communicate(timeout=30)[0])

    yield begin
    for child in started:
        child.kill()
        child.wait()


def test_sends(rhea, direct, queue):
    assert rhea("send")() == {"accepted": 1503}
    consumer = direct.consumer(queue)
    text, entries, large = (consumer.receive() for _ in range(3))
    assert (text.body, text.properties["k"], text.persistent) == ("ä 🙂", "v", True)
    assert (entries.kind, entries.body["name"]) == ("MapMessage", "n")
    assert large.body == b"\x07" * 200_000
    assert consumer.bodies(3) == ["0", "1", "2"]


def test_receives_with_each_outcome(rhea, direct, queue):
    for body in ("release", "modify", "skipped", {"name": "n"}):
        direct.send(queue, body, {"wanted": body != "skipped"})
    seen = [["release", 0], ["release", 0], ["modify", 0], ["modify", 1], [{"name": "n"}, 0]]
    assert rhea("receive")() == seen
    consumer = direct.consumer(queue)
    assert (consumer.receive().body, consumer.poll()) == ("skipped", None)


def test_requests_from_a_jms_responder(rhea, direct, queue):
    result = rhea("request")
    request = direct.consumer(queue).receive()
    direct.send(request.java.getJMSReplyTo(), request.body.upper(), correlation_id=request.message_id)
    assert result() == {"body": "PING", "correlation_id": "r1"}
