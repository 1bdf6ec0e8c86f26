"""The Debian package, unpacked outside the checkout; the container files; and the manual's examples."""

import json
import os
import re
import shlex
import shutil
import subprocess

import jsonschema
import pytest

from harness.gateway import Gateway
from harness.paths import ROOT, gateway_binary
from harness.program import jmsgate, tool
from harness.tls import STORE_PASSWORD

CONFIGURATION, OPERATIONS = ((ROOT / "docs" / name).read_text() for name in ("configuration.md", "operations.md"))


def output(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=900, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def reference(form):
    return output(gateway_binary().parent / "packaging" / "reference", form)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    output(ROOT / "scripts" / "package", folder)
    [package] = folder.glob("*.deb")
    assert "libqpid-proton11" in output("dpkg-deb", "--field", package, "Depends")
    output("dpkg-deb", "--extract", package, folder / "root")
    return folder / "root"


def test_the_packaged_program_does_its_job(installed, monkeypatch, brokers, jms, queue):
    monkeypatch.setenv("JMSGATE", str(installed / "usr/bin/jmsgate"))
    assert jmsgate("check", "--config", installed / "etc/jmsgate/jmsgate.json").returncode == 0
    preset = installed / "usr/share/jmsgate/mappings/presets/plain-json.json"
    with Gateway(brokers("artemis").amqp_url, options=["--mappings", preset]) as gateway:
        session = jms.session(gateway.url)
        for body, key in (({"first": True}, "a"), ({"again": True}, "a"), ({"second": True}, "b")):
            session.send(queue, body, {"MessageDeduplicationId": key})
        assert session.consumer(queue).bodies(2) == [{"first": True}, {"second": True}]
        jms.close()


def test_the_unit_and_the_manual_page_are_sound(installed, tmp_path):
    unit = (installed / "usr/lib/systemd/system/jmsgate.service").read_text()
    assert "ExecStart=/usr/bin/jmsgate run" in unit
    assert "\nProcSubset=pid" not in unit, "it would hide the boot id from the duplicate window"
    (tmp_path / "jmsgate.service").write_text(unit.replace("=/usr/bin/jmsgate", f"={installed}/usr/bin/jmsgate"))
    assert "jmsgate" not in output(tool("systemd-analyze"), "verify", "--man=no", tmp_path / "jmsgate.service")
    output(tool("systemd-analyze"), "security", "--offline=yes", "--threshold=20", tmp_path / "jmsgate.service")
    page = output("zcat", installed / "usr/share/man/man1/jmsgate.1.gz")
    assert output(tool("groff"), "-man", "-ww", "-z", input=page) == ""
    assert r"\-\-dedup\-store" in page


@pytest.mark.parametrize(
    ("line", "offered"),
    [("ch", "check"), ("run --log-f", "--log-format"), ("run --log-format j", "json"), ("run --tls-key -", "")],
)
def test_completion(line, offered):
    words = ["jmsgate", *line.split()]
    ask = f"COMP_WORDS=({' '.join(words)}); COMP_CWORD={len(words) - 1}; _jmsgate jmsgate {words[-1]} {words[-2]}"
    assert output("bash", "-c", f'{reference("bash")}\n{ask}; echo "${{COMPREPLY[*]}}"').strip() == offered


def test_the_manual_lists_the_options_as_the_program_has_them():
    assert CONFIGURATION.partition("\n## Options\n")[2] == reference("markdown"), "paste `reference markdown` there"


def test_the_manuals_examples_are_valid(tmp_path, certificates):
    for path in (certificates.cert, certificates.key, certificates.ca, certificates.key_store):
        shutil.copy(path, tmp_path)
    [example] = re.findall(r"```json\n(.*?)```", CONFIGURATION, re.DOTALL)
    files = {"gate.json": example, "rules.json": '{"rules": []}', "users.properties": "a=b", "broker-password": "x"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    [conversion] = re.findall(r"^openssl .*", CONFIGURATION, re.MULTILINE)
    output(*conversion.split(), "-passin", f"pass:{STORE_PASSWORD}", cwd=tmp_path)
    lines = re.findall(r"^jmsgate run (.*)", CONFIGURATION + OPERATIONS, re.MULTILINE)
    assert len(lines) >= 3
    for line in [*lines, "--config gate.json"]:
        output(gateway_binary(), "check", *shlex.split(line), cwd=tmp_path)

    schema = jsonschema.Draft202012Validator(json.loads(reference("schema")))
    schema.check_schema(schema.schema)
    for sound in (example, (ROOT / "packaging" / "jmsgate.json").read_text(), '{"workers": "${N}"}'):
        schema.validate(json.loads(sound))
    for wrong in ({"upstrem": "x"}, {"routes": [{"workers": 1}]}, {"login_timeout": 30}, {"log_level": "loud"}):
        assert not schema.is_valid(wrong)


@pytest.mark.parametrize("name", ["rabbitmq", "artemis", "valkey"])
def test_a_compose_file_is_valid_and_so_is_its_gateways_command(name):
    path = ROOT / "docker" / f"{name}.yml"
    output(tool("docker-compose"), "--file", path, "config", "--quiet", env={**os.environ, "BROKER_PASSWORD": "x"})
    [options] = re.findall(r"\brun (--listen .*?)\n +ports:", path.read_text(), re.DOTALL)
    assert jmsgate("check", *options.split()).returncode == 0


def test_the_images_health_check(brokers, start_gateway):
    def check(upstream):
        env = {**os.environ, "JMSGATE_ADMIN_PORT": str(start_gateway(upstream).admin_port)}
        result = subprocess.run([ROOT / "docker" / "healthcheck"], env=env, capture_output=True, text=True, timeout=20)
        return result.returncode, result.stdout

    assert check(brokers("artemis").amqp_url) == (0, "default: ready\n")
    assert check("amqp://127.0.0.1:1")[0] == 1
