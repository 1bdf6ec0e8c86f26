"""Fixtures for the tests that run real peers. Brokers are shared and never fresh: use `queue` or unique()."""

import functools
import os
from contextlib import ExitStack

import pytest

from harness import serve
from harness.amqp import NativeClient
from harness.amqp_manual import ManualClient
from harness.broker import unique
from harness.driver import Driver
from harness.gateway import Gateway
from harness.jms import Client
from harness.process import Unavailable
from harness.proxy import Proxy
from harness.tls import Certificates
from harness.ways import Way

AMQP_BROKERS = ["artemis", "rabbitmq", "activemq6"]
OPENWIRE_BROKERS = ["activemq5", "activemq6"]
JMS_CLIENTS = ["6", "5"]
_running_gateways = {}


def _enter(stack, peer):
    try:
        return stack.enter_context(peer)
    except Unavailable as missing:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(missing))


@pytest.fixture(scope="session")
def brokers():
    """brokers(name) gives that shared broker, started on first use."""
    with ExitStack() as stack:
        yield functools.cache(lambda name: _enter(stack, serve.shared(name)))


@pytest.fixture
def start_broker():
    """start_broker(name, persistent=..., tls=...) gives a broker of the test's own, which it may stop or kill."""
    with ExitStack() as stack:
        yield lambda name, **options: _enter(stack, serve.BROKERS[name](**options))


@pytest.fixture(params=AMQP_BROKERS)
def amqp_broker(request, brokers):
    """Narrow it with @pytest.mark.parametrize("amqp_broker", [...], indirect=True)."""
    return brokers(request.param)


@pytest.fixture(params=OPENWIRE_BROKERS)
def openwire_broker(request, brokers):
    return brokers(request.param)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def start_proxy():
    """start_proxy(port) gives a relay to that port. It outlives the test's clients and gateways."""
    with ExitStack() as stack:
        yield lambda port, **options: stack.enter_context(Proxy(port, **options))


@pytest.fixture
def start_gateway(request, start_proxy):
    """start_gateway(upstream_url, rules=[...], options=[...]) gives a running Gateway, checked when the test ends."""
    started = _running_gateways[request.node.nodeid] = []
    with ExitStack() as stack:

        def start(upstream, **options):
            started.append(stack.enter_context(Gateway(upstream, **options)))
            return started[-1]

        yield start
        del _running_gateways[request.node.nodeid]


@pytest.fixture
def gateway(amqp_broker, start_gateway):
    """A gateway with default settings, for JMS clients, in front of each AMQP broker."""
    return start_gateway(amqp_broker.amqp_url)


@pytest.fixture(scope="session")
def drivers():
    """drivers("5"), drivers("6") or drivers("qpid") gives the shared JVM of that client."""
    with ExitStack() as stack:
        yield functools.cache(lambda client: stack.enter_context(Driver(client)))


@pytest.fixture
def clients(drivers, start_gateway):
    """clients("5") and so on give a JMS client. Its connections close before the test's gateways stop."""
    with ExitStack() as stack:
        yield functools.cache(lambda client: stack.enter_context(Client(drivers(client))))


@pytest.fixture
def jms(clients):
    """The ActiveMQ 6 client."""
    return clients("6")


@pytest.fixture(params=JMS_CLIENTS, ids=lambda version: f"client{version}")
def each_jms(request, clients):
    """Each ActiveMQ client in turn."""
    return clients(request.param)


@pytest.fixture
def native(amqp_broker):
    """A Proton client straight on the AMQP broker."""
    with NativeClient(amqp_broker) as client:
        yield client


@pytest.fixture
def way(request, brokers, clients, start_gateway):
    """A broker with the kind of listener and client that go before it. Choose it with the marks in harness.ways."""
    broker, scheme = request.param.split("-")
    return Way(brokers(broker), scheme, clients, start_gateway)


@pytest.fixture
def queue():
    return unique()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for gateway in _running_gateways.get(item.nodeid, ()):
            report.sections.append((f"log of the gateway at {gateway.url}", gateway.log[-8000:]))
    return report


@pytest.fixture
def amqp_gateway(openwire_broker, start_gateway):
    """A gateway with default settings, for AMQP clients, in front of each OpenWire broker."""
    return start_gateway(openwire_broker.openwire_url)


@pytest.fixture
def amqp(amqp_gateway):
    """A Proton client of that gateway."""
    with ManualClient(amqp_gateway.url) as client:
        yield client


@pytest.fixture
def direct(jms, openwire_broker):
    """A stock JMS session straight on the OpenWire broker."""
    return jms.session(openwire_broker.openwire_url)
