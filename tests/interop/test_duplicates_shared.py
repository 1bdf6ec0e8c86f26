"""Two gateways that share their window through a real Redis, with a password and TLS."""

from concurrent.futures import wait

import pytest

from harness.driver import JavaError
from harness.jms import PATIENCE, SILENCE, TRANSACTED
from harness.process import wait_until
from harness.redis import Redis
from harness.ways import DROPPED, ID, UNCHECKED, both_listeners, send_later

SECRET = "store-secret"
SCRIPT_CALLS, KEYS = r"cmdstat_evalsha:calls=(\d+)", r"db2:keys=(\d+)"


@pytest.fixture
def store(request, certificates):
    server = Redis(tls=certificates, persistent=getattr(request, "param", "") != "in memory")
    server.password = SECRET
    with server:
        yield server


def sharing(store, *more, password=SECRET):
    url = store.url("rediss").replace("://", f"://:{password}@")
    return ["--dedup-store", f"{url}/2", "--dedup-ca", store.tls.ca, *more]


@both_listeners
def test_a_fleet_shares_one_window(store, way, queue):
    gateways = [way.gateway(options=sharing(store)) for _ in range(2)]
    one, two = (way.session(gateway) for gateway in gateways)
    for number in range(10):
        for session in (one, two) if number % 2 else (two, one):
            session.send(queue, str(number), {ID: f"id {number}"})
    transactions = [way.session(gateway, TRANSACTED) for gateway in gateways]
    for session in transactions:
        for number in range(8, 12):
            session.send(queue, str(number), {ID: f"id {number}"})
    for commit in [session.java.later("commit") for session in transactions]:
        commit.result(PATIENCE)
    assert way.drain(gateways[0], queue) == [str(number) for number in range(12)]
    assert [gateway.metric(UNCHECKED) for gateway in gateways] == [0, 0]
    assert SECRET not in gateways[0].log + gateways[0].get("/")[1]


@both_listeners
@pytest.mark.parametrize("store", ["in memory"], indirect=True)
def test_deliveries_are_checked_in_batches(store, way, queue):
    count, bypass = 600, way.session(way.gateway())
    gateway = way.gateway(options=sharing(store), dedup={"on_delivery": True, "content": True})
    bypass.send_numbered(queue, count, persistent=False)
    session = way.session(gateway)
    assert session.consumer(queue).count_numbered(count) == count
    session.connection.close()
    wait_until(lambda: store.figure(KEYS) > count, "the store to have every acknowledgement")

    bypass.send_numbered(queue, count + 1, persistent=False)
    calls = store.figure(SCRIPT_CALLS)
    assert way.session(gateway).consumer(queue).receive().body == str(count)
    assert gateway.metric(DROPPED, kind="delivery") == count
    assert store.figure(SCRIPT_CALLS) - calls < count


@pytest.mark.parametrize("way", ["artemis-amqp"], indirect=True)
def test_a_resend_to_another_gateway_is_dropped(store, way, start_proxy, queue):
    one, two = (way.gateway(options=sharing(store)) for _ in range(2))
    proxy = start_proxy(one.port)
    session = way.client.session(f"failover:({proxy.url('tcp')},{two.url})?randomize=false")
    session.send_numbered(queue, 3)
    proxy.hold_replies()
    unconfirmed = send_later(session, queue, "once", {})
    wait_until(lambda: one.metric("jmsgate_messages_total") == 4, "the broker's confirmation", PATIENCE)
    proxy.close()
    unconfirmed.result(PATIENCE)
    assert way.drain(two, queue) == ["0", "1", "2", "once"]
    assert two.metric(DROPPED, kind="resend") == 1


@pytest.mark.parametrize("way", ["artemis-amqp"], indirect=True)
def test_a_lease_outlasts_a_slow_broker_but_not_its_gateway(store, way, start_proxy, queue):
    to_broker = start_proxy(way.broker.ports["amqp"])
    one, two = (way.gateway(through=to_broker, options=sharing(store, "--racing-timeout", "1m")) for _ in range(2))
    session = way.session(one)
    session.send(queue, "before")
    racer = way.session(two)
    racer.send(queue, "racer")
    to_broker.hold_requests()
    assert not wait([send_later(session, queue, "lost", {ID: "A"})], SILENCE).done
    second = send_later(racer, queue, "second", {ID: "A"})
    assert not wait([second], 6).done
    one.kill()
    to_broker.release()
    second.result(PATIENCE)
    # The broker stored the first copy, whose confirmation nobody saw.
    assert way.drain(two, queue) == ["before", "racer", "lost", "second"]
    assert two.metric(UNCHECKED) == 0


@both_listeners
@pytest.mark.parametrize("failure", ["kill", "pause"])
def test_sends_are_delivered_and_counted_while_the_store_is_away(store, way, queue, failure):
    gateway = way.gateway(options=sharing(store), workers=1)
    session = way.session(gateway)
    for _ in range(2):
        session.send(queue, "before", {ID: "A"})
    getattr(store, failure)()
    for _ in range(2):
        session.send(queue, "during", {ID: "B"})
    assert gateway.metric(UNCHECKED, cause="store") == 2
    assert len(gateway.wait_for_log("store is away")) == 1
    store.start() if failure == "kill" else store.resume()
    gateway.wait_for_log("store is back")
    for name in "AB":
        session.send(queue, "after", {ID: name})
    assert way.drain(gateway, queue) == ["before", "during", "during"]


@both_listeners
def test_the_other_policy_refuses_what_it_cannot_check(store, way, queue):
    gateway = way.gateway(options=sharing(store, "--dedup-failure", "refuse"), workers=1)
    session, transaction = way.session(gateway), way.session(gateway, TRANSACTED)
    session.send(queue, "before", {ID: "A"})
    store.kill()
    with pytest.raises(JavaError, match="duplicate window"):
        session.send(queue, "refused", {ID: "B"})
    transaction.send(queue, "refused", {ID: "C"})
    with pytest.raises(JavaError):
        transaction.commit()
    session.send(queue, "without an id")
    store.start()
    gateway.wait_for_log("store is back")
    for name in "ABC":
        session.send(queue, name, {ID: name})
    assert way.drain(gateway, queue) == ["before", "without an id", "B", "C"]


@pytest.mark.parametrize("way", ["artemis-amqp"], indirect=True)
def test_a_wrong_password_or_certificate_is_named_in_the_log(store, way, queue):
    wrong = way.gateway(options=sharing(store, password="hunter2"))
    untrusting = way.gateway(options=sharing(store)[:2])
    assert wrong.wait_for_log("store is away.*WRONGPASS") and "hunter2" not in wrong.log
    assert untrusting.wait_for_log("store is away.*certificate")
    way.session(wrong).send(queue, "A", {ID: "A"})
    assert way.drain(wrong, queue) == ["A"]
