"""Producers, consumers and acknowledgements on queues."""

from concurrent.futures import wait

import pytest

from harness.amqp_message import AmqpMessage, value
from harness.broker import unique
from harness.driver import Integer
from harness.jms import AUTO_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE, INDIVIDUAL_ACKNOWLEDGE
from harness.marks import on, on_faithful_brokers, on_one_broker
from harness.process import wait_until
from harness.rabbitmq import VHOST

PULL = "?jms.prefetchPolicy.all=0"


def numbers(count):
    return [str(number) for number in range(count)]


def left_in(jms, gateway, queue):
    """Takes what the queue holds, up to a marker that it sends now."""
    session = jms.session(gateway.url)
    consumer = session.consumer(queue)
    session.send(queue, "end")
    return list(iter(lambda: consumer.receive().body, "end"))


@pytest.mark.parametrize("persistent", [True, False], ids=["sync", "async"])
def test_messages_keep_their_order_past_the_prefetch(jms, gateway, queue, persistent):
    session = jms.session(gateway.url + "?jms.prefetchPolicy.all=7")
    session.send_numbered(queue, 200, persistent=persistent)
    assert session.consumer(queue).bodies(200) == numbers(200)


def test_anonymous_producer_reaches_each_queue(each_jms, gateway):
    queues = [unique() for _ in range(3)]
    session = each_jms.session(gateway.url)
    for name in queues * 2:
        session.send(name, name, anonymous=True)
    for name in queues:
        assert session.consumer(name).bodies(2) == [name, name]


@on_faithful_brokers
def test_queue_name_is_the_brokers_queue_name(jms, gateway, native):
    name = unique("with space/slash%25+ü")
    jms.session(gateway.url).send(name, "x")
    assert native.receive(name).content == "x"


@on("rabbitmq")
def test_rabbitmq_queue_is_created_durable_in_the_urls_virtual_host(jms, amqp_broker, start_gateway, queue):
    jms.session(start_gateway(f"{amqp_broker.amqp_url}/{VHOST}").url).send(queue, b"x")
    with amqp_broker.channel(VHOST) as channel:
        assert channel.basic_get(queue, auto_ack=True)[2] == b"x"
        with pytest.raises(Exception, match="inequivalent arg 'durable'"):
            channel.queue_declare(queue, durable=False)


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        (AUTO_ACKNOWLEDGE, ""),
        (AUTO_ACKNOWLEDGE, "&jms.optimizeAcknowledge=true"),
        (AUTO_ACKNOWLEDGE, "&jms.sendAcksAsync=false"),
        (DUPS_OK_ACKNOWLEDGE, ""),
    ],
    ids=["auto", "optimized", "sync_acks", "dups_ok"],
)
def test_automatic_modes_remove_what_was_received(jms, gateway, queue, mode, options):
    session = jms.session(f"{gateway.url}?jms.prefetchPolicy.all=10{options}", mode)
    session.send_numbered(queue, 30)
    assert session.consumer(queue).bodies(25) == numbers(25)
    session.connection.close()
    assert left_in(jms, gateway, queue) == numbers(30)[25:]


def test_client_acknowledge_covers_all_received_so_far(each_jms, gateway, queue):
    session = each_jms.session(gateway.url, CLIENT_ACKNOWLEDGE)
    session.send_numbered(queue, 5)
    consumer = session.consumer(queue)
    [consumer.receive() for _ in range(3)][-1].java.acknowledge()
    consumer.receive()
    session.connection.close()
    again = each_jms.session(gateway.url).consumer(queue)
    unacknowledged = again.receive()
    assert (unacknowledged.body, unacknowledged.redelivered) == ("3", True)
    assert unacknowledged.delivery_count == Integer(2)
    assert again.receive().body == "4"


def test_client_acknowledge_may_hold_more_than_the_prefetch(jms, gateway, queue):
    session = jms.session(gateway.url + "?jms.prefetchPolicy.all=4", CLIENT_ACKNOWLEDGE)
    session.send_numbered(queue, 30)
    consumer = session.consumer(queue)
    received = [consumer.receive() for _ in range(30)]
    assert [message.body for message in received] == numbers(30)
    received[-1].java.acknowledge()
    session.connection.close()
    assert left_in(jms, gateway, queue) == []


def test_a_backlog_of_several_pages_arrives_with_nothing_acknowledged(jms, gateway, queue):
    sender = jms.session(gateway.url)
    sender.send_numbered(queue, 1500, persistent=False)
    sender.connection.close()
    consumer = jms.session(gateway.url, CLIENT_ACKNOWLEDGE).consumer(queue)
    assert jms.driver.static("Messages", "countNumbered", consumer.java, 1500) == 1500


def test_individual_acknowledge_covers_one_message(each_jms, gateway, queue):
    session = each_jms.session(gateway.url, INDIVIDUAL_ACKNOWLEDGE)
    session.send_numbered(queue, 4)
    consumer = session.consumer(queue)
    received = [consumer.receive() for _ in range(4)]
    received[2].java.acknowledge()
    received[0].java.acknowledge()
    session.connection.close()
    assert left_in(each_jms, gateway, queue) == ["1", "3"]


def test_recover_redelivers(each_jms, gateway, queue):
    session = each_jms.session(gateway.url + "?jms.redeliveryPolicy.initialRedeliveryDelay=0", CLIENT_ACKNOWLEDGE)
    session.send(queue, "x", {"MessageDeduplicationId": "a"})
    consumer = session.consumer(queue).listen()
    assert not consumer.receive().redelivered
    session.java.recover()
    again = consumer.receive()
    assert (again.body, again.redelivered) == ("x", True)
    again.java.acknowledge()
    session.connection.close()
    assert left_in(each_jms, gateway, queue) == []


@on("artemis", "activemq6")  # RabbitMQ does not tell a release from a failed delivery
def test_prefetched_messages_are_not_marked_redelivered(each_jms, gateway, queue):
    session = each_jms.session(gateway.url)
    session.send_numbered(queue, 3)
    idle = session.consumer(queue)
    wait_for_prefetch(idle, 3)
    idle.close()
    consumer = session.consumer(queue)
    received = [consumer.receive() for _ in range(3)]
    assert [(message.body, message.redelivered) for message in received] == [(body, False) for body in numbers(3)]


def wait_for_prefetch(consumer, count):
    wait_until(lambda: consumer.java.getMessageSize() == count, f"{count} prefetched messages")


def test_prefetch_leaves_the_rest_to_other_consumers(jms, gateway, queue):
    session = jms.session(gateway.url + "?jms.prefetchPolicy.all=2")
    session.send_numbered(queue, 6)
    idle = session.consumer(queue)
    wait_for_prefetch(idle, 2)
    assert jms.session(gateway.url).consumer(queue).bodies(4) == numbers(6)[2:]
    assert idle.bodies(2) == numbers(2)


def test_lost_client_loses_no_message(jms, gateway, start_proxy, queue):
    proxy = start_proxy(gateway.port)
    session = jms.session(proxy.url("tcp"), CLIENT_ACKNOWLEDGE)
    session.send_numbered(queue, 3)
    session.consumer(queue).receive()
    proxy.cut()
    consumer = jms.session(gateway.url).consumer(queue)
    first = consumer.receive()
    assert (first.body, first.redelivered) == ("0", True)
    assert consumer.bodies(2) == ["1", "2"]


def test_prefetch_zero_takes_one_message_for_each_receive(each_jms, gateway, queue):
    session = each_jms.session(gateway.url + PULL)
    first, second = session.consumer(queue), session.consumer(queue)
    assert first.java.receiveNoWait() is None
    session.send_numbered(queue, 4)
    assert [consumer.receive().body for consumer in (first, second, first)] == numbers(3)
    assert second.java.receiveNoWait().getText() == "3"


def test_blocked_pull_gets_a_later_message(jms, gateway, queue):
    waiting = jms.session(gateway.url + PULL).consumer(queue).java.later("receive")
    assert not wait([waiting], timeout=0.2).done
    jms.session(gateway.url).send(queue, "late")
    assert waiting.result(15).getText() == "late"


def test_timed_out_pulls_leave_no_credit_behind(jms, gateway, queue):
    idle = jms.session(gateway.url + PULL).consumer(queue)
    assert [idle.poll(0.05) for _ in range(3)] == [None] * 3
    session = jms.session(gateway.url)
    session.send_numbered(queue, 3)
    assert session.consumer(queue).bodies(3) == numbers(3)


def test_push_delivery_resumes_after_a_reconnect(jms, gateway, start_proxy, native, queue):
    proxy = start_proxy(gateway.port)
    consumer = jms.session(f"failover:({proxy.url('tcp')})", CLIENT_ACKNOWLEDGE).consumer(queue)
    native.send(queue, AmqpMessage(value("before"), durable=True))
    wait_for_prefetch(consumer, 1)
    proxy.cut()
    wait_until(lambda: proxy.connections == 2, "the client to reconnect")
    native.send(queue, AmqpMessage(value("after"), durable=True))
    assert sorted(consumer.bodies(2)) == ["after", "before"]


def test_close_loses_no_async_send(each_jms, gateway, queue):
    session = each_jms.session(gateway.url + "?jms.useAsyncSend=true")
    session.send_numbered(queue, 2000, size=200)
    session.connection.close()
    gateway.kill()  # so that only what was safe when close() returned can arrive
    gateway.start()
    consumer = each_jms.session(gateway.url).consumer(queue)
    assert each_jms.driver.static("Messages", "countNumbered", consumer.java, 2000) == 2000


@on_one_broker
def test_send_returns_only_when_the_broker_has_accepted(jms, amqp_broker, start_gateway, start_proxy, queue):
    slow = start_proxy(amqp_broker.ports["amqp"])
    session = jms.session(start_gateway(slow.url("amqp")).url)
    session.send(queue, "first")
    slow.hold_replies()
    sending = session.producer(queue).later("send", session.message("second"))
    assert not wait([sending], timeout=0.5).done
    slow.release()
    sending.result(15)
    assert session.consumer(queue).bodies(2) == ["first", "second"]


@on_one_broker
def test_producer_window_follows_the_brokers_pace(each_jms, amqp_broker, start_gateway, start_proxy, queue):
    slow = start_proxy(amqp_broker.ports["amqp"])
    gateway = start_gateway(slow.url("amqp"))
    session = each_jms.session(gateway.url + "?jms.useAsyncSend=true&jms.producerWindowSize=8192")
    producer = session.producer(queue)
    slow.hold_requests()
    sending = each_jms.driver.request({"class": "Messages"}, "sendNumbered", [session.java, producer, 100, 1000])
    assert not wait([sending], timeout=0.5).done
    slow.release()
    sending.result(15)
    assert [body.strip() for body in session.consumer(queue).bodies(100)] == numbers(100)


@on_one_broker
def test_messages_and_connections_are_counted(jms, gateway, queue):
    connection = jms.connect(gateway.url)
    session = connection.session()
    session.send_numbered(queue, 3)
    assert gateway.metric("jmsgate_messages_total") == 3
    session.consumer(queue).bodies(3)
    assert gateway.metric("jmsgate_messages_total") == 6
    assert gateway.metric("jmsgate_connections") == 1
    connection.close()
    wait_until(lambda: gateway.metric("jmsgate_connections") == 0, "the connection to be counted out")
