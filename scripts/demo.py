"""The tour that scripts/demo gives once it has built the gateway."""

import contextlib
import signal
import sys
from typing import Any

from harness import java
from harness.amqp import NativeClient
from harness.amqp_message import DATA, SEQUENCE, VALUE, AmqpMessage, value
from harness.broker import PASSWORD, USER, Broker
from harness.driver import Double, Driver, Integer, Long
from harness.gateway import Gateway
from harness.java_brokers import Artemis
from harness.jms import Client, Session
from harness.process import accepts

USUAL_PORT = 61616
SECTION_NAMES = {DATA: "data", SEQUENCE: "amqp-sequence", VALUE: "amqp-value"}
EXAMPLES: list[tuple[str, str, Any]] = [
    ("TextMessage", '"Grüße 🙂"', "Grüße 🙂"),
    ("BytesMessage", "01 02 03", b"\x01\x02\x03"),
    ("MapMessage", '{sku="A7", count=3}', {"sku": "A7", "count": Integer(3)}),
    ("StreamMessage", '["EUR", 9.5, true]', ["EUR", Double(9.5), True]),
    ("ObjectMessage", "Long 42", Long(42)),
    ("Message", "", None),
]


def heading(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}")


def body_of(message: AmqpMessage) -> str:
    if not message.body:
        return "no body"
    [(section, content)] = message.body
    if section == DATA:
        shown = content[:6].hex(" ") + (f" ... ({len(content)} bytes)" if len(content) > 6 else "")
    else:
        shown = repr(content)
    return f"{SECTION_NAMES[section]} {shown}"


def show_classes(session: Session, amqp: NativeClient) -> None:
    heading("1. A stock ActiveMQ client sends each message class, and a Proton client reads it from Artemis")
    print(f"   {'JMS sent':<36}{'x-opt-jms-msg-type':<20}AMQP received")
    for kind, shown, body in EXAMPLES:
        session.send("demo.classes", body, kind=kind)
        message = amqp.receive("demo.classes")
        print(f"   {kind:<15}{shown:<21}{int(message.annotations['x-opt-jms-msg-type']):<20}{body_of(message)}")


def show_other_way(session: Session, amqp: NativeClient) -> None:
    heading("2. The other way: with no annotation, the body decides the class")
    consumer = session.consumer("demo.replies")
    for content in ("shipped", {"carrier": "rail"}):
        sent = AmqpMessage(value(content))
        amqp.send("demo.replies", sent)
        received = consumer.receive()
        print(f"   {body_of(sent):<36}JMS received {received.kind} {received.body!r}")


def show_duplicate(session: Session, amqp: NativeClient, gateway: Gateway) -> None:
    heading("3. A retry with the same MessageDeduplicationId is confirmed to its sender, and not delivered")
    receiver = amqp.queue_receiver("demo.orders")
    arrived = []
    for order in ("order-1", "order-1", "order-2"):
        session.send("demo.orders", order, {"MessageDeduplicationId": order})
        message = receiver.poll(timeout=2)
        arrived.append(message is not None)
        print(f"   JMS sent {order:<27}AMQP received {body_of(message) if message else 'nothing'}")
    counter = "jmsgate_duplicates_dropped_total"
    print(f"   {counter} {gateway.metric(counter):g}")
    if arrived != [True, False, True]:
        sys.exit("That is not what should have happened.")


def keep_running(broker: Broker, gateway: Gateway) -> None:
    heading("Both stay up for your own clients. Ctrl-C stops them.")
    print(f"   JMS clients    {gateway.url}")
    print(f"   AMQP clients   {broker.amqp_url}")
    print(f"   Login          {USER} / {PASSWORD}, or none")
    print(f"   Status page    http://127.0.0.1:{gateway.admin_port}/")
    print(f"   Gateway's log  {gateway.process.log_path}")
    signal.pause()


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    keep = "--keep" in sys.argv
    print("Starting Artemis (the first run downloads it and the JMS client)")
    java.build("artemis", "driver/v6")
    port = USUAL_PORT if keep and not accepts(USUAL_PORT) else None
    with contextlib.suppress(KeyboardInterrupt), Artemis() as broker, Gateway(broker.amqp_url, port=port) as gateway:
        print(f"Running: build/jmsgate run --listen {gateway.url} --upstream {broker.amqp_url}")
        with Driver("6") as driver, Client(driver) as jms, NativeClient(broker) as amqp:
            session = jms.session(gateway.url)
            show_classes(session, amqp)
            show_other_way(session, amqp)
            show_duplicate(session, amqp, gateway)
        if keep:
            keep_running(broker, gateway)
    print("\nStopped." + ("" if keep else " `scripts/demo --keep` leaves both running for your own clients."))


if __name__ == "__main__":
    main()
