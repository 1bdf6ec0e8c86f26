"""The command line and the configuration file."""

import json
import re
import socket

import pytest

from harness.amqp import AmqpClient
from harness.broker import PASSWORD, USER
from harness.paths import gateway_binary
from harness.process import HOST, free_port
from harness.program import jmsgate, listeners, serving

NOWHERE = "amqp://127.0.0.1:1"


def test_version_and_help():
    assert re.fullmatch(r"jmsgate \d+\.\d+\.\d+\n", jmsgate("--version").stdout)
    shown = jmsgate("run", "--help")
    assert shown.returncode == 0
    assert re.search(r"--max-message-size SIZE +One message.*Default: 128MiB\.", shown.stdout)
    assert max(len(line) for line in shown.stdout.splitlines()) <= 100


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("", "Usage:"),
        ("chekc", "did you mean 'check'"),
        ("run", "--upstream is missing"),
        ("run --upstream", "--upstream needs a value"),
        ("run --upstrem x", "did you mean --upstream?"),
        ("run --upstream localhost:5672", "expected a URL such as"),
        ("run --upstream mqtt://localhost", "unknown scheme 'mqtt'"),
        ("run --upstream amqp://localhost:99999", "port up to 65535"),
        ("run --upstream failover:(tcp://localhost)", "list the URLs themselves"),
        ("run --upstream tcp://localhost?soTimeout=1", "takes no options"),
        ("run --upstream amqp://localhost,tcp://localhost", "must agree in protocol"),
        ("run --upstream amqp://app:hunter2@localhost", "--broker-user"),
        ("run amqp://app:hunter2@localhost", "no option before it"),
        (f"run --upstream {NOWHERE} --listen amqp://127.0.0.1", "both AMQP"),
        (f"run --upstream {NOWHERE} --listen ssl://127.0.0.1", "needs --tls-cert"),
        (f"run --upstream {NOWHERE} --listen ssl://127.0.0.1 --tls-cert none.pem", "none.pem: .*No such file"),
        (f"run --upstream {NOWHERE} --tls-cert cert.pem", "need a listener with TLS"),
        (f"run --upstream {NOWHERE} --upstream-ca ca.pem", "need a URL with TLS"),
        (f"run --upstream {NOWHERE} --workers 0", "--workers: must be at least 1"),
        (f"run --upstream {NOWHERE} --login-timeout 30", "--login-timeout: "),
        (f"run --upstream {NOWHERE} --profile kafka", "one of rabbitmq, artemis"),
        (f"run --upstream {NOWHERE} --admin 9404", "expected HOST:PORT"),
        (f"run --upstream {NOWHERE} --dedup-store redis://:hunter2@localhost/x", "database's number"),
        (f"run --upstream {NOWHERE} --broker-user app --broker-password hunter2", "can read a command line"),
        (f"run --upstream {NOWHERE} --broker-user app", "go together"),
        ("check --mappings none.json", "none.json"),
        ("check --config none.json", "none.json"),
    ],
)
def test_a_mistake_is_named_and_no_password_is_repeated(line, complaint):
    result = jmsgate(*line.split())
    assert result.returncode == 2
    assert re.search(complaint, result.stderr), result.stderr
    assert "hunter2" not in result.stderr


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{\n  "routes": [{"upstrem": "x"}]}', r"2:\d+: routes\[0\]\.upstrem: unknown key; did you mean 'upstream'"),
        ('{"route": []}', "did you mean 'routes'"),
        ('{"routes": []}', "at least one route"),
        ('{"routes": [{"workers": 2}]}', "goes at the top level"),
        ('{"routes": [{"name": "lonely"}]}', "route 'lonely': --upstream is missing"),
        ('{"upstream": "${JMSGATE_UNSET}"}', r"1:\d+: upstream: the environment variable JMSGATE_UNSET is not set"),
        ('{"broker_password": "${file:none}"}', "none: No such file"),
        ('{"upstream": ["amqp://localhost", 7]}', r"upstream\[1\]: "),
        ('{"login_timeout": 30}', "login_timeout: "),
        ('{"upstream": "amqp://localhost", "routes": [{}, {}]}', "'route1' listens on tcp://127.0.0.1:61616 already"),
        ('{"routes": [{"name": "a"}, {"name": "a"}]}', "named 'a' already"),
        ('{"upstream": "amqp://localhost",}', r"1:\d+"),
    ],
)
def test_a_mistake_in_the_file_is_placed(tmp_path, text, complaint):
    (tmp_path / "gate.json").write_text(text)
    result = jmsgate("check", "--config", "gate.json", cwd=tmp_path)
    assert result.returncode == 2
    assert re.search(f"gate.json.*{complaint}", result.stderr), result.stderr


def test_one_process_serves_both_directions_from_a_file(tmp_path, brokers, jms, queue):
    folder = tmp_path / "etc"
    folder.mkdir()
    (folder / "password").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    (folder / "rules.json").write_text(json.dumps({"rules": [{"properties": {"set": {"origin": "erp"}}}]}))
    config = {
        "state_dir": "state",
        "workers": "${WORKERS:-1}",
        "broker_user": USER,
        "broker_password": "${file:password}",
        "routes": [
            {"name": "jms", "listen": f"tcp://{HOST}:0", "upstream": ["${BROKER}"], "mappings": "rules.json"},
            {"name": "amqp", "listen": f"amqp://{HOST}:0", "upstream": brokers("activemq6").openwire_url},
        ],
    }
    (folder / "gate.json").write_text("\ufeff" + json.dumps(config, indent=2).replace("\n", "\r\n"))
    command = (gateway_binary(), "run", "--config", folder / "gate.json", "--workers", 3)
    with serving(tmp_path / "log", *command, env={"BROKER": brokers("activemq6").amqp_url}) as process:
        urls = listeners(process)
        session = jms.connect(urls["jms"], "nobody", "nothing").session()
        session.send(queue, "hello")
        assert session.consumer(queue).receive().properties["origin"] == "erp"
        jms.close()
        with AmqpClient(urls["amqp"]) as client:
            assert client.receiver(queue).poll() is None
        assert "3 workers" in process.log
    assert len(list((folder / "state").iterdir())) == 2


def test_two_gateways_start_with_the_default_state_folder(tmp_path):
    env = {"HOME": str(tmp_path), "XDG_STATE_HOME": "", "STATE_DIRECTORY": ""}
    ports = [free_port(), free_port()]
    first, second = (("run", "--upstream", NOWHERE, "--listen", f"tcp://{HOST}:{port}") for port in ports)
    with (
        serving(tmp_path / "first", gateway_binary(), *first, env=env),
        serving(tmp_path / "second", gateway_binary(), *second, env=env),
    ):
        taken = jmsgate(*first, env=env)
    assert (taken.returncode, "Address already in use" in taken.stderr) == (1, True)
    assert {path.name for path in (tmp_path / ".local/state/jmsgate").iterdir()} == {f"{HOST}-{p}" for p in ports}


def test_the_supervisor_hears_of_start_and_stop(tmp_path_factory, start_gateway):
    path = str(tmp_path_factory.mktemp("n") / "socket")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as supervisor:
        supervisor.bind(path)
        supervisor.settimeout(10)
        gateway = start_gateway(NOWHERE, env={"NOTIFY_SOCKET": path})
        assert supervisor.recv(100) == b"READY=1"
        gateway.stop()
        assert supervisor.recv(100) == b"STOPPING=1"


def test_a_reload_keeps_clients_and_a_bad_file_keeps_the_rules(brokers, start_gateway, jms, queue):
    gateway = start_gateway(brokers("artemis").amqp_url, rules=[{"properties": {"set": {"edition": "first"}}}])
    session = jms.session(gateway.url)
    consumer = session.consumer(queue)

    def edition():
        session.send(queue, "text")
        return consumer.receive().properties["edition"]

    assert edition() == "first"
    gateway.write_rules([{"properties": {"set": {"edition": "second"}}}])
    gateway.reload()
    gateway.wait_for_log("jmsgate: reloaded")
    assert edition() == "second"
    gateway.write_rules([{"propertise": {}}])
    gateway.reload()
    gateway.wait_for_log("keeping the old rules: .*rules.json.*properties")
    assert edition() == "second"
    assert gateway.metric("jmsgate_last_reload_successful") == 0
    assert gateway.metric("jmsgate_connections") == 1


def test_probe(brokers):
    url = brokers("artemis").amqp_url
    found = jmsgate("probe", "--upstream", url.replace("//", f"//{USER}:{PASSWORD}@"))
    assert (found.returncode, "profile artemis" in found.stdout) == (0, True), found.stderr
    refused = jmsgate("probe", "--upstream", url.replace("//", f"//{USER}:hunter2@"))
    assert (refused.returncode, refused.stdout, "hunter2" in refused.stderr) == (1, "", False)
    assert "answers in OpenWire version 12" in jmsgate("probe", "--upstream", brokers("activemq5").openwire_url).stdout
    away = jmsgate("probe", "--upstream", NOWHERE)
    assert (away.returncode, "Connection refused" in away.stderr) == (1, True)
