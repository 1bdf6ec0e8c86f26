"""TLS on both kinds of listener and to real servers, with stock Java key stores."""

import contextlib
import shutil
import socket
import ssl
import subprocess

import pytest
from proton import SSLDomain

from harness import serve
from harness.amqp import AmqpClient
from harness.amqp_message import AmqpMessage, value
from harness.broker import PASSWORD, USER
from harness.driver import JavaError
from harness.process import HOST, wait_until
from harness.program import dial, is_greeted, jmsgate
from harness.tls import STORE_PASSWORD, Certificates

NOWHERE = "amqp://127.0.0.1:1"


@pytest.fixture(scope="module")
def strangers(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("strangers"), "DNS:elsewhere.invalid")


@pytest.fixture(scope="module")
def broker(certificates):
    with serve.BROKERS["activemq6"](tls=certificates) as started:
        yield started


def identity(certificates, side="tls"):
    return [f"--{side}-cert", certificates.cert, f"--{side}-key", certificates.key]


def java_factory(jms, url, trusted, own=None):
    factory = jms.driver.new("org.apache.activemq.ActiveMQSslConnectionFactory", url)
    factory.setTrustStore(str(trusted.trust_store))
    factory.setTrustStorePassword(STORE_PASSWORD)
    if own:
        factory.setKeyStore(str(own.key_store))
        factory.setKeyStorePassword(STORE_PASSWORD)
    return factory


def handshake(port, trusted, preface=b""):
    context = ssl.create_default_context(cafile=trusted.ca)
    context.check_hostname = False
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context.wrap_socket(dial(port, preface))


@pytest.mark.parametrize("version", ["TLSv1.2", "TLSv1.3"])
def test_a_jms_client_with_tls_on_both_sides(broker, certificates, start_gateway, jms, queue, version):
    options = [*identity(certificates), "--upstream-ca", certificates.ca]
    gateway = start_gateway(broker.url("amqps"), scheme="ssl", options=options)
    url = f"{gateway.url}?socket.verifyHostName=true&socket.enabledProtocols={version}"
    session = jms.connect(java_factory(jms, url, certificates)).session()
    large = bytes(range(251)) * 12_000
    for body in ("small", large):
        session.send(queue, body)
    assert session.consumer(queue).bodies(2) == ["small", large]


def test_an_amqp_client_with_tls_on_both_sides(broker, certificates, start_gateway, clients, queue):
    options = [*identity(certificates), "--upstream-ca", certificates.ca]
    gateway = start_gateway(broker.url("ssl").replace(HOST, "localhost"), scheme="amqps", options=options)
    trust = f"transport.trustStoreLocation={certificates.trust_store}&transport.trustStorePassword={STORE_PASSWORD}"
    session = clients("qpid").session(f"{gateway.url}?{trust}")
    session.send(queue, "from Qpid JMS")
    assert session.consumer(queue).receive().body == "from Qpid JMS"


def test_client_certificates_guard_fixed_credentials(broker, certificates, strangers, start_gateway, jms, queue):
    options = [*identity(certificates), "--tls-client-ca", certificates.ca]
    options += ["--broker-user", USER, "--broker-password", "${SECRET}"]
    gateway = start_gateway(broker.amqp_url, scheme="ssl", options=options, env={"SECRET": PASSWORD})
    for own in (None, strangers):
        with pytest.raises(JavaError):
            jms.connect(java_factory(jms, gateway.url, certificates, own))
    gateway.wait_for_log("warning .*TLS: .*certificate")
    jms.connect(java_factory(jms, gateway.url, certificates, certificates), None, None).session().send(queue, "in")
    assert '"certificate":"CN=localhost"' in gateway.get("/connections")[1]


def test_the_gateway_shows_its_own_certificate_upstream(broker, certificates, start_gateway):
    options = [*identity(certificates), "--tls-client-ca", certificates.ca]
    inner = start_gateway(broker.amqp_url, scheme="ssl", options=options)
    probe = ["probe", "--upstream", inner.url, "--upstream-ca", certificates.ca]
    assert "certificate required" in jmsgate(*probe).stderr
    assert jmsgate(*probe, *identity(certificates, "upstream")).returncode == 0


def test_the_brokers_chain_and_name_are_verified(broker, strangers, start_gateway):
    assert "certificate was refused" in jmsgate("probe", "--upstream", broker.url("amqps")).stderr
    misnamed = start_gateway(NOWHERE, scheme="ssl", options=identity(strangers))
    for host, complaint in ((HOST, "IP address mismatch"), ("localhost", "hostname mismatch")):
        result = jmsgate("probe", "--upstream", misnamed.url.replace(HOST, host), "--upstream-ca", strangers.ca)
        assert (result.returncode, complaint in result.stderr) == (1, True), result.stderr


def test_the_servers_name_is_sent(certificates, start_gateway):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates.cert, certificates.key)
    names = []
    context.sni_callback = lambda _socket, name, _context: names.append(name)
    with context.wrap_socket(socket.socket(), server_side=True) as server:
        server.bind((HOST, 0))
        server.listen()
        server.settimeout(10)
        url = f"amqps://localhost:{server.getsockname()[1]}"
        start_gateway(url, options=["--upstream-ca", certificates.ca]).get("/status")
        server.accept()[0].close()
    assert names == ["localhost"]


def test_certificates_are_reloaded_and_bad_ones_are_not(tmp_path, certificates, strangers, start_gateway):
    cert, key = shutil.copy(certificates.cert, tmp_path), shutil.copy(certificates.key, tmp_path)
    gateway = start_gateway(NOWHERE, scheme="ssl", options=["--tls-cert", cert, "--tls-key", key, "--proxy-protocol"])
    header = b"PROXY UNKNOWN\r\n"
    shutil.copy(strangers.cert, cert)
    gateway.reload()
    gateway.wait_for_log("keeping the old certificates: .*key.pem")
    with handshake(gateway.port, certificates, header) as client:
        assert is_greeted(client)
    shutil.copy(strangers.key, key)
    gateway.reload()
    gateway.wait_for_log("jmsgate: reloaded")
    with handshake(gateway.port, strangers, header) as client:
        assert is_greeted(client)


def test_old_slow_and_plain_clients_are_turned_away(certificates, start_gateway):
    gateway = start_gateway(NOWHERE, scheme="ssl", options=[*identity(certificates), "--handshake-timeout", "1s"])
    old = ["openssl", "s_client", "-connect", f"{HOST}:{gateway.port}", "-tls1_1", "-cipher", "DEFAULT@SECLEVEL=0"]
    assert "alert protocol version" in subprocess.run(old, input="", capture_output=True, text=True, timeout=20).stderr
    for first_bytes in (b"\x16\x03\x01", b"\0\0\1\0\1ActiveMQ"):
        with dial(gateway.port, first_bytes) as client:
            assert not is_greeted(client)
    gateway.wait_for_log("TLS: wrong version number")


def test_key_updates_work_and_a_flood_of_them_does_not(certificates, start_gateway):
    gateway = start_gateway(NOWHERE, scheme="ssl", options=identity(certificates))
    command = ["openssl", "s_client", "-connect", f"{HOST}:{gateway.port}", "-tls1_3", "-brief"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, **pipes) as client:
        updates = 0
        with contextlib.suppress(BrokenPipeError):
            while updates < 5000:
                client.stdin.write(b"K\n")
                if not any(b"KEYUPDATE" in line for line in iter(client.stderr.readline, b"")):
                    break
                updates += 1
    assert 20 < updates < 5000
    gateway.wait_for_log("closed: .*more than 32 key updates")


def test_the_window_is_shared_over_tls(broker, certificates, start_broker, start_gateway, queue):
    store = start_broker("redis", tls=certificates)
    options = ["--dedup-store", store.url("rediss") + "/3", "--dedup-ca", certificates.ca, "--dedup-failure", "refuse"]
    options += identity(certificates)
    gateways = [start_gateway(broker.openwire_url, scheme="amqps", options=options) for _ in range(2)]
    domain = SSLDomain(SSLDomain.MODE_CLIENT)
    domain.set_trusted_ca_db(str(certificates.ca))
    domain.set_peer_authentication(SSLDomain.VERIFY_PEER)
    for gateway in gateways:
        with AmqpClient(gateway.url, ssl_domain=domain) as client:
            client.sender(queue).send(AmqpMessage(value("once"), properties={"MessageDeduplicationId": "one"}))
    assert [gateway.metric("jmsgate_duplicates_dropped_total") for gateway in gateways] == [0, 1]
    assert gateways[0].get("/readyz")[0] == 200
    store.kill()
    wait_until(lambda: gateways[0].get("/readyz")[0] == 503, "the loss of the store to show")
    store.start()
    wait_until(lambda: gateways[0].get("/readyz")[0] == 200, "the store to be dialled again")
