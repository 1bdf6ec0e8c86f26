"""A slow reader slows its own writer, and costs the gateway little memory."""

from contextlib import ExitStack

import pytest

from harness.broker import unique
from harness.faults import FaultyProxy
from harness.process import wait_until
from harness.usage import MIB, ReleaseGateway
from harness.ways import both_listeners

BOUND, FLOOD = 64 * MIB, 80 * MIB
sizes = pytest.mark.parametrize("size", [2048, MIB], ids=["2KiB", "1MiB"])


class Stage:
    """The optimised gateway with a proxy on either side. Only connections made by `session` pass the near one."""

    def __init__(self, way, stack):
        self.way = way
        self.far = stack.enter_context(FaultyProxy(way.broker.ports[way.scheme]))
        self.gateway = stack.enter_context(ReleaseGateway(self.far.url(way.scheme)))
        self.near = stack.enter_context(FaultyProxy(self.gateway.port))
        stack.callback(self.far.cut)

    def session(self):
        return self.way.client.session(self.near.url(self.gateway.url.partition(":")[0]))

    def check_unharmed(self):
        session, queue = self.way.session(self.gateway), unique()
        session.send(queue, "still served")
        assert session.consumer(queue).receive().body == "still served"
        assert self.gateway.memory() < BOUND


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@both_listeners
@sizes
def test_stalled_broker(way, stack, queue, size):
    stage = Stage(way, stack)
    session = stage.session()
    producer = session.producer(queue)
    producer.setDeliveryMode(1)
    session.send_numbered(queue, 1, persistent=False)
    stage.far.freeze()
    flood = session.driver.request({"class": "Messages"}, "sendNumbered", [session.java, producer, FLOOD // size, size])
    wait_until(lambda: stage.near.relayed > MIB // 4, "the flood to begin")
    stage.near.wait_for_standstill()
    assert not flood.done()
    stage.check_unharmed()
    held_at = stage.near.relayed
    stage.far.release()
    wait_until(lambda: stage.near.relayed > held_at + MIB, "the producer to go on")


@both_listeners
@sizes
def test_stalled_consumer(way, stack, queue, size):
    """First one whose socket stalls, and then one whose application does not take what it has prefetched."""
    stage = Stage(way, stack)
    stage.session().consumer(queue)
    stage.near.wait_for_standstill(0.1)
    stage.near.freeze()
    stage.way.session(stage.gateway).send_numbered(queue, FLOOD // size, size=size, persistent=False)
    stage.far.wait_for_standstill()
    stage.check_unharmed()

    stage.near.cut()
    stage.far.cut()
    stage = Stage(way, stack)
    idle = stage.session().consumer(queue)
    stage.near.wait_for_standstill()
    stage.check_unharmed()
    assert idle.count_numbered(FLOOD // size) == FLOOD // size
    assert stage.gateway.memory() < BOUND


@both_listeners
def test_a_message_of_100_mib_passes_and_its_memory_is_given_back(way, queue):
    with ReleaseGateway(way.broker.url(way.scheme)) as gateway:
        session = way.session(gateway)
        session.send_numbered(queue, 1, size=100 * MIB)
        assert session.consumer(queue).count_numbered(1) == 1
        assert gateway.metric("jmsgate_message_bytes_total") > 200 * MIB
        assert gateway.memory() < 450 * MIB
        wait_until(lambda: gateway.memory("RssAnon") < BOUND, "the memory to be given back")
        session.connection.close()
