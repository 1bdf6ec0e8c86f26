"""Who may try the broker, and as whom. A PROXY header makes a client on loopback look remote."""

import pytest

from harness.amqp import AmqpClient
from harness.broker import PASSWORD, USER
from harness.driver import JavaError
from harness.program import jmsgate
from harness.proxy import Proxy

REMOTE = b"PROXY TCP4 192.0.2.7 192.0.2.1 40000 61616\r\n"
LOCAL = b"PROXY TCP4 127.0.0.1 127.0.0.1 40000 61616\r\n"
FIXED = ["--broker-user", USER, "--broker-password", "${SECRET}"]


def refusal(jms, url, user, password):
    with pytest.raises(JavaError) as raised:
        jms.connect(url, user, password)
    assert raised.value.kind == "JMSSecurityException"
    return raised.value.message


def test_guests_are_let_in_from_loopback_alone(brokers, start_gateway, jms):
    gateway = start_gateway(brokers("artemis").amqp_url, options=["--proxy-protocol"])
    with Proxy(gateway.port, preface=REMOTE) as remote, Proxy(gateway.port, preface=LOCAL) as local:
        assert "allow_guest" in refusal(jms, remote.url("tcp"), None, None)
        assert "allow_guest" in refusal(jms, remote.url("tcp"), "guest", "guest")
        jms.connect(remote.url("tcp")).close()
        jms.connect(local.url("tcp"), None, None).close()
    gateway.wait_for_log(r"warning default#\d+ 192\.0\.2\.7:40000: .*guest")


def test_amqp_clients_meet_the_same_policy(brokers, start_gateway):
    gateway = start_gateway(brokers("activemq5").openwire_url, options=["--proxy-protocol"])
    with Proxy(gateway.port, preface=REMOTE) as remote:
        with pytest.raises(Exception, match="unauthorized|Authentication"):
            AmqpClient(remote.url("amqp"), None)
        AmqpClient(remote.url("amqp")).close()


def test_the_configuration_can_allow_guests(brokers, start_gateway, jms, queue):
    gateway = start_gateway(brokers("artemis").amqp_url, options=["--proxy-protocol", "--allow-guest"])
    with Proxy(gateway.port, preface=REMOTE) as remote:
        session = jms.connect(remote.url("tcp"), None, None).session()
        session.send(queue, "let in")
        assert session.consumer(queue).receive().body == "let in"
        jms.close()


@pytest.mark.parametrize("exposure", ["--listen=tcp://0.0.0.0:61616", "--listen=tcp://[::]", "--proxy-protocol"])
def test_fixed_credentials_beyond_loopback_need_a_guard(tmp_path, exposure):
    words = ["check", "--upstream", "amqp://localhost", exposure, *FIXED]
    refused = jmsgate(*words, env={"SECRET": PASSWORD})
    assert (refused.returncode, "--tls-client-ca or --users" in refused.stderr) == (2, True)
    (tmp_path / "users").write_text("alice=wonder\n")
    assert jmsgate(*words, "--users", tmp_path / "users", env={"SECRET": PASSWORD}).returncode == 0


def test_a_user_list_guards_fixed_credentials_and_is_reloaded(tmp_path, brokers, start_gateway, jms, queue):
    users = tmp_path / "users"
    users.write_bytes("\ufeff# who may connect\r\nalice = won=der\r\n\r\n".encode())
    options = [*FIXED, "--users", users]
    gateway = start_gateway(brokers("artemis").amqp_url, options=options, env={"SECRET": PASSWORD})
    session = jms.connect(gateway.url, "alice", "won=der").session()
    for user, password in [("alice", "wrong"), ("bob", "builder"), (USER, PASSWORD), (None, None)]:
        assert "invalid" in refusal(jms, gateway.url, user, password)

    users.write_text("bob=builder\n")
    gateway.reload()
    gateway.wait_for_log("jmsgate: reloaded")
    assert "invalid" in refusal(jms, gateway.url, "alice", "won=der")
    users.write_text("no password here\n")
    gateway.reload()
    gateway.wait_for_log("keeping the old users: .*users:1: expected name=password")
    session.send(queue, "from alice")
    assert jms.connect(gateway.url, "bob", "builder").session().consumer(queue).receive().body == "from alice"
