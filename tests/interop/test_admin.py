"""Metrics, readiness, the status page and the log."""

import html
import json
import os
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.amqp import AmqpClient
from harness.amqp_message import AmqpMessage, value
from harness.broker import PASSWORD, USER
from harness.driver import JavaError
from harness.jms import CLIENT_ACKNOWLEDGE
from harness.paths import ROOT
from harness.process import HOST, wait_until
from harness.program import dial, tool
from harness.proxy import Proxy

NOWHERE = "amqp://127.0.0.1:1"
MARKUP = "<img src=x onerror=alert(1)>"
MONITORING = ROOT / "packaging" / "monitoring"


@pytest.fixture
def busy(brokers, start_gateway, jms, queue):
    """A gateway whose one client has sent two messages and a duplicate, and acknowledged nothing."""
    gateway = start_gateway(brokers("artemis").amqp_url)
    session = jms.connect(gateway.url, client_id=queue + MARKUP).session(CLIENT_ACKNOWLEDGE)
    for key in ("a", "b", "a"):
        session.send(queue, "text", {"MessageDeduplicationId": key})
    session.consumer(queue).bodies(2)
    return gateway


def test_metrics_count_and_pass_promtool(busy):
    assert busy.metric("jmsgate_messages_total", route="default", direction="to_amqp") == 2
    assert busy.metric("jmsgate_messages_total", direction="to_jms") == 2
    assert busy.metric("jmsgate_duplicates_dropped_total", kind="id") == 1
    assert busy.metric("jmsgate_window_ids") == 2
    assert busy.metric("jmsgate_confirm_latency_seconds_bucket", le="+Inf") == 2
    assert busy.metric("jmsgate_connections") == busy.metric("jmsgate_broker_up") == 1
    command = [tool("promtool"), "check", "metrics"]
    checked = subprocess.run(command, input=busy.get("/metrics")[1], capture_output=True, text=True, timeout=60)
    assert checked.returncode == 0, checked.stderr


def test_alerts_fire_and_every_metric_that_is_named_exists(start_gateway):
    command = [tool("promtool"), "test", "rules", ROOT / "tests" / "interop" / "alerts.yml"]
    checked = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    served = set(re.findall(r"^\w+", start_gateway(NOWHERE).get("/metrics")[1], re.MULTILINE))
    families = {re.sub("_(bucket|sum|count)$", "", name) for name in served}
    pattern = r"\b(?:jmsgate|process)_\w+"
    dashboard = json.dumps(json.loads((MONITORING / "dashboard.json").read_text()))
    assert set(re.findall(pattern, dashboard + (MONITORING / "alerts.yml").read_text())) <= served
    assert set(re.findall(pattern, (ROOT / "docs" / "operations.md").read_text())) == families


def test_prometheus_parses_the_dashboards_queries(tmp_path):
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    command = [tool("promtool"), "check", "rules", tmp_path / "rules.yml"]
    checked = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert f"SUCCESS: {len(queries)} rules" in checked.stdout, checked.stdout + checked.stderr


def test_connections_are_listed(busy, queue):
    [client] = json.loads(busy.get("/connections")[1])
    assert (client["route"], client["user"], client["client_id"]) == ("default", USER, queue + MARKUP)
    assert client["producers"] == [{"destination": f"queue://{queue}"}]
    assert client["consumers"] == [{"destination": f"queue://{queue}", "unacknowledged": 2}]


def test_the_page_shows_clients_text_as_text(busy, jms, queue, tmp_path):
    with pytest.raises(JavaError):
        jms.connect(busy.url, MARKUP, "wrong")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --virtual-time-budget=2500 --dump-dom"
    command = [tool("chromium"), *flags.split(), *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    command += [f"--user-data-dir={tmp_path}", f"http://{HOST}:{busy.admin_port}/"]
    page = subprocess.run(command, capture_output=True, text=True, timeout=90, check=True).stdout
    tables = dict(re.findall(r'<table id="(\w+)">(.*?)</table>', page, re.DOTALL))
    assert html.escape(queue + MARKUP) in tables["clients"]
    assert f"queue://{queue} (2)" in tables["clients"]
    assert queue in tables["duplicates"]
    assert "closed" in tables["warnings"]
    assert ">up<" in tables["routes"]
    assert "<img" not in page
    assert len(re.findall(r'points="[-\d.,e ]+"', page)) == 7


@pytest.mark.parametrize(("name", "scheme"), [("artemis", "amqp"), ("activemq5", "tcp")])
def test_readiness_follows_the_broker_without_flooding_it(brokers, start_gateway, name, scheme):
    with Proxy(brokers(name).ports[scheme]) as broker:
        gateway = start_gateway(broker.url(scheme))
        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(gateway.get, ["/readyz"] * 40)) == {(200, "default: ready\n")}
        assert 1 <= broker.connections < 10
    wait_until(lambda: gateway.get("/readyz?route=default")[0] == 503, "the loss to show")
    assert "Connection refused" in gateway.get("/readyz")[1]
    assert (gateway.get("/healthz")[0], gateway.metric("jmsgate_broker_up")) == (200, 0)
    assert len(gateway.log_lines("not ready")) == 1


def test_a_port_that_is_open_is_not_enough(brokers, start_gateway):
    status, text = start_gateway(brokers("activemq5").openwire_url.replace("tcp:", "amqp:")).get("/readyz")
    assert (status, "does not speak AMQP 1.0" in text) == (503, True)
    with socket.create_server((HOST, 0)) as hung:
        assert start_gateway(f"amqp://{HOST}:{hung.getsockname()[1]}").get("/readyz")[0] == 503


def test_nothing_else_is_served(start_gateway):
    gateway = start_gateway(NOWHERE)
    assert gateway.get("/nothing")[0] == gateway.get("/readyz?route=none")[0] == 404
    with dial(gateway.admin_port, b"POST /metrics HTTP/1.0\r\nContent-Length: 0\r\n\r\n") as client:
        assert b" 405 " in client.recv(100)


def test_no_secret_is_shown_even_when_tracing(brokers, start_gateway, jms, queue):
    options = ["--trace", "--log-format", "json"]
    forward = start_gateway(brokers("artemis").amqp_url, options=options)
    reverse = start_gateway(brokers("activemq5").openwire_url, options=options)
    session = jms.connect(forward.url, client_id=f'{queue}"\\\n\x1b[2J').session()
    session.send(queue, "classified")
    session.consumer(queue).receive()
    with pytest.raises(JavaError):
        jms.connect(forward.url, USER, "hunter2")
    with AmqpClient(reverse.url) as client:
        client.sender(queue).send(AmqpMessage(value("classified")))
        client.receiver(queue).receive()
        for gateway in (forward, reverse):
            shown = "".join(gateway.get(path)[1] for path in ("/metrics", "/status", "/connections")) + gateway.log
            assert not re.search(f"{PASSWORD}|hunter2|classified|\x1b", shown)
            lines = [json.loads(line) for line in gateway.log.splitlines()]
            assert {tuple(line) for line in lines} == {("time", "level", "who", "message")}
            traced = " ".join(line["message"] for line in lines if line["level"] == "trace").lower()
            assert "attach" in traced and "connectioninfo" in traced
