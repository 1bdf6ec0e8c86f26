"""The window while connections are cut, copies race and gateways die."""

from concurrent.futures import wait

import pytest

from harness.driver import JavaError
from harness.gateway import Gateway
from harness.jms import CLIENT_ACKNOWLEDGE, PATIENCE, SILENCE, TRANSACTED
from harness.process import wait_until
from harness.ways import DROPPED, ID, UNCHECKED, both_listeners, every_way, openwire_listener, send_later


def failover(url):
    return f"failover:({url})?initialReconnectDelay=10&maxReconnectDelay=100"


def start_stalled_send(way, gateway, proxy, queue):
    """A send of id A that the gateway has passed on, and that waits in the proxy before the broker."""
    session = way.session(gateway)
    session.send(queue, "before")
    proxy.hold_requests()
    first = send_later(session, queue, "first", {ID: "A"})
    assert not wait([first], SILENCE).done
    return first


@pytest.fixture
def to_broker(way, start_proxy):
    return start_proxy(way.broker.ports[way.scheme])


@every_way
def test_a_racing_copy_waits_for_the_first_and_is_dropped(way, to_broker, queue):
    gateway = way.gateway(through=to_broker)
    racer = way.session(gateway)
    racer.send(queue, "racer")
    first = start_stalled_send(way, gateway, to_broker, queue)
    second = send_later(racer, queue, "second", {ID: "A"})
    assert not wait([second], SILENCE).done
    to_broker.release()
    first.result(PATIENCE), second.result(PATIENCE)
    assert way.drain(gateway, queue) == ["racer", "before", "first"]


@both_listeners
def test_a_copy_that_has_waited_too_long_goes_out_and_is_counted(way, to_broker, queue):
    gateway = way.gateway(through=to_broker, options=["--racing-timeout", "100ms"])
    racer = way.session(gateway)
    racer.send(queue, "racer")
    first = start_stalled_send(way, gateway, to_broker, queue)
    second = send_later(racer, queue, "second", {ID: "A"})
    wait_until(lambda: gateway.metric(UNCHECKED, cause="race") == 1, "the wait to end", PATIENCE)
    to_broker.release()
    first.result(PATIENCE), second.result(PATIENCE)
    assert sorted(way.drain(gateway, queue)) == ["before", "first", "racer", "second"]


@every_way
def test_a_lost_broker_releases_pending_ids_and_keeps_confirmed_ones(way, to_broker, queue):
    gateway = way.gateway(through=to_broker)
    way.session(gateway).send(queue, "kept", {ID: "B"})
    first = start_stalled_send(way, gateway, to_broker, queue)
    to_broker.cut()
    with pytest.raises(JavaError):
        first.result(PATIENCE)
    session = way.session(gateway)
    session.send(queue, "retry", {ID: "A"})
    session.send(queue, "copy", {ID: "B"})
    assert way.drain(gateway, queue) == ["kept", "before", "retry"]
    assert gateway.metric(UNCHECKED) == 0


@every_way
def test_racing_transactions_deliver_each_id_once(way, queue):
    gateway, names = way.gateway(), [f"id {number}" for number in range(20)]
    sessions = [way.session(gateway, TRANSACTED) for _ in range(4)]
    for number, session in enumerate(sessions):
        for name in reversed(names) if number % 2 else names:
            session.send(queue, name, {ID: name})
    for commit in [session.java.later("commit") for session in sessions]:
        commit.result(PATIENCE)
    assert sorted(way.drain(gateway, queue)) == sorted(names)
    assert gateway.metric(UNCHECKED) == 0


@every_way
@pytest.mark.parametrize("ending", [Gateway.kill, Gateway.stop], ids=["kill", "stop"])
def test_confirmed_ids_survive_the_gateway(way, queue, ending):
    gateway = way.gateway()
    session = way.session(gateway, TRANSACTED)
    session.send(queue, "committed", {ID: "B"})
    session.commit()
    way.session(gateway).send(queue, "a secret body", {ID: "a secret id"})
    ending(gateway)
    stored = b"".join(path.read_bytes() for path in gateway.state_dir.rglob("*") if path.is_file())
    assert stored.strip(b"\0") and b"secret" not in stored and queue.encode() not in stored
    gateway.start()
    session = way.session(gateway)
    for name in ("B", "a secret id"):
        session.send(queue, "copy", {ID: name})
    assert way.drain(gateway, queue) == ["committed", "a secret body"]


@openwire_listener
@pytest.mark.parametrize("before", [0, 3], ids=["first message", "later message"])
@pytest.mark.parametrize("kill", [False, True], ids=["cut", "kill"])
def test_a_failover_resend_is_dropped_without_an_id(way, start_proxy, queue, before, kill):
    gateway = way.gateway()
    proxy = start_proxy(gateway.port)
    session = way.client.session(failover(proxy.url("tcp")))
    session.producer(queue)
    for _ in range(before):
        session.send(queue, "same")
    proxy.hold_replies()
    unconfirmed = send_later(session, queue, "same", {})
    wait_until(lambda: gateway.metric("jmsgate_messages_total") == before + 1, "the broker's confirmation", PATIENCE)
    if kill:
        gateway.metric(DROPPED)  # by now the loop turn that counted the message has ended
        gateway.kill()
        gateway.start()
    proxy.cut()
    unconfirmed.result(PATIENCE)
    session.send(queue, "same")
    assert way.drain(gateway, queue) == ["same"] * (before + 2)
    assert gateway.metric(DROPPED, kind="resend") == 1


@openwire_listener
def test_a_resend_that_overtakes_its_first_copy_waits_for_it(way, start_proxy, to_broker, queue):
    gateway = way.gateway(through=to_broker)
    proxy = start_proxy(gateway.port)
    session = way.client.session(failover(proxy.url("tcp")))
    session.send(queue, "before")
    to_broker.hold_requests()
    unconfirmed = send_later(session, queue, "once", {})
    assert not wait([unconfirmed], SILENCE).done
    proxy.cut()
    wait_until(lambda: proxy.connections == 2, "the client to reconnect", PATIENCE)
    to_broker.release()
    unconfirmed.result(PATIENCE)
    assert way.drain(gateway, queue) == ["before", "once"]


@openwire_listener
def test_a_failover_clients_own_id_counts_too(way, queue):
    gateway = way.gateway()
    session = way.client.session(failover(gateway.url))
    for body in ("first", "copy"):
        session.send(queue, body, {ID: "A"})
    assert way.drain(gateway, queue) == ["first"]


@openwire_listener
def test_a_prefetched_message_reaches_the_application_after_a_failover(way, start_proxy, queue):
    gateway = way.gateway()
    proxy = start_proxy(gateway.port)
    way.session(gateway).send(queue, "A", {ID: "A"})
    consumer = way.client.session(failover(proxy.url("tcp")), CLIENT_ACKNOWLEDGE).consumer(queue)
    wait_until(lambda: consumer.java.getMessageSize() == 1, "the prefetch", PATIENCE)
    proxy.cut()
    wait_until(lambda: gateway.metric("jmsgate_messages_total", direction="to_jms") == 2, "the redelivery", PATIENCE)
    assert consumer.receive().body == "A"


@both_listeners
def test_a_damaged_journal_is_reported_and_costs_one_id(way, queue):
    gateway = way.gateway()
    session = way.session(gateway)
    for name in "ABC":
        session.send(queue, name, {ID: name})
    gateway.stop()
    [journal] = gateway.state_dir.rglob("*.journal")
    with journal.open("r+b") as file:
        file.seek(40)
        file.write(b"rubbish")
    gateway.start()
    assert len(gateway.wait_for_log("journal .* is damaged")) == 1
    session = way.session(gateway)
    for name in "ABC":
        session.send(queue, name, {ID: name})
    assert way.drain(gateway, queue) == ["A", "B", "C", "B"]


@both_listeners
@pytest.mark.parametrize("policy", ["deliver", "refuse"])
def test_a_full_window_follows_the_policy(way, queue, policy):
    gateway = way.gateway(options=["--dedup-memory", "200", "--dedup-failure", policy])
    session = way.session(gateway)
    session.send(queue, "A", {ID: "A"})
    accepted = ["A"]
    for name in "BCD":
        try:
            session.send(queue, name, {ID: name})
            accepted.append(name)
        except JavaError as error:
            assert policy == "refuse" and "duplicate window" in error.message
    session.send(queue, "copy", {ID: "A"})
    assert way.drain(gateway, queue) == accepted
    assert (len(accepted) == 4) == (gateway.metric(UNCHECKED, cause="store") > 0) == (policy == "deliver")
    assert gateway.wait_for_log("duplicate window is full")


class GatewayWithDefaultState(Gateway):
    def command(self):
        words = super().command()
        place = words.index("--state-dir")
        return words[:place] + words[place + 2 :]


def test_two_gateways_on_one_host_start_with_default_settings(brokers, jms, queue, tmp_path):
    url, env = brokers("artemis").amqp_url, {"XDG_STATE_HOME": str(tmp_path), "STATE_DIRECTORY": ""}
    with GatewayWithDefaultState(url, env=env) as one, GatewayWithDefaultState(url, env=env) as two:
        for gateway in (one, two, one, two):
            session = jms.session(gateway.url)
            session.send(queue, "A", {ID: "A"})
            session.connection.close()
        assert one.metric(DROPPED) == two.metric(DROPPED) == 1
    assert len(list(tmp_path.glob("jmsgate/*/lock"))) == 2
