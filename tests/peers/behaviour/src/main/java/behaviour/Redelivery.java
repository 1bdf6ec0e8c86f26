package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Connection;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQMessage;
import org.junit.jupiter.api.Test;

class Redelivery extends Fixture {
    @Test
    void recoverRedeliversOnceAndInOrder() throws Exception {
        fill(queue, "a", "b", "c");
        ActiveMQSession session = session(Mode.CLIENT);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "a", "b");
        session.recover();
        List<Message> again = expect(consumer, "a", "b", "c");
        assertDelivery(2, again.get(0));
        assertDelivery(2, again.get(1));
        assertDelivery(1, again.get(2));
        expectNothing(consumer);
        again.get(2).acknowledge();
        disconnect(session);
        assertHolds(queue);
    }

    @Test
    void recoverKeepsALargeBatchFlowing() throws Exception {
        fill(queue, numbers(0, 20));
        ActiveMQSession session = session(Mode.CLIENT, "prefetchPolicy.all=2");
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, numbers(0, 10));
        session.recover();
        Mode.CLIENT.settle(session, expect(consumer, numbers(0, 20)));
        disconnect(session);
        assertHolds(queue);
    }

    @Test
    void recoverInAListenerIsNotTakenForADuplicate() throws Exception {
        ActiveMQSession session = session(connectTo("failover:(" + Settings.URL + ")"), Mode.CLIENT);
        BlockingQueue<Boolean> flags = new LinkedBlockingQueue<>();
        listen(session.createConsumer(queue), message -> {
            boolean redelivered = message.getJMSRedelivered();
            if (redelivered) {
                message.acknowledge();
            } else {
                session.recover();
            }
            flags.add(redelivered);
        });
        send(session(), queue, message(session, "a", "MessageDeduplicationId", name));
        assertEquals(List.of(false, true), take(flags, 2));
        disconnect(session);
        assertHolds(queue);
    }

    @Test
    void listenerThatThrowsGetsTheMessageAgain() throws Exception {
        fill(queue, "a");
        ActiveMQSession session = session();
        BlockingQueue<Integer> counters = new LinkedBlockingQueue<>();
        session.createConsumer(queue).setMessageListener(message -> {
            int counter = ((ActiveMQMessage) message).getRedeliveryCounter();
            counters.add(counter);
            if (counter < 2) {
                throw new IllegalArgumentException("not yet");
            }
        });
        assertEquals(List.of(0, 1, 2), take(counters, 3));
        disconnect(session);
        assertHolds(queue);
    }

    @Test
    void deliveryCountGrowsAcrossConnections() throws Exception {
        fill(queue, "a");
        for (int delivery = 1; delivery <= 4; delivery++) {
            ActiveMQSession session = session(Mode.CLIENT);
            Message message = expectOne(session.createConsumer(queue), "a");
            assertDelivery(TARGET.countsDeliveries() ? delivery : Math.min(delivery, 2), message);
            disconnect(session);
        }
    }

    @Test
    void prefetchingIsNotDelivery() throws Exception {
        fill(queue, "a", "b");
        Session session = session();
        // More often than the client's limit of six redeliveries, and Artemis's of ten.
        for (int i = 0; i < 12; i++) {
            MessageConsumer consumer = session.createConsumer(queue);
            awaitPrefetched(consumer, 2);
            consumer.close();
        }
        for (Message message : expect(session.createConsumer(queue), "a", "b")) {
            assertDelivery(TARGET.countsDeliveries() ? 1 : 2, message);
        }
    }

    @Test
    void closeCountsOnlyWhatTheApplicationSaw() throws Exception {
        fill(queue, "seen", "prefetched");
        ActiveMQSession session = session(Mode.CLIENT);
        MessageConsumer consumer = session.createConsumer(queue);
        awaitPrefetched(consumer, 2);
        expect(consumer, "seen");
        disconnect(session);
        List<Message> returned = assertHolds(queue, "seen", "prefetched");
        assertDelivery(2, returned.get(0));
        // ActiveMQ's AMQP connector counts all of a consumer's unsettled messages or none of them.
        assertDelivery(TARGET.countsDeliveries() && TARGET != Target.ACTIVEMQ ? 1 : 2, returned.get(1));
    }

    @Test
    void closingASessionReturnsItsConsumersMessages() throws Exception {
        fill(queue, "a");
        Connection connection = connect();
        Session session = session(connection, Mode.CLIENT);
        expect(session.createConsumer(queue), "a");
        session.close();
        assertDelivery(2, expectOne(session(connection, Mode.AUTO).createConsumer(queue), "a"));
    }

    @Test
    void lostSocketReturnsMessagesAsRedelivered() throws Exception {
        expectErrors();
        fill(queue, "a", "b");
        CuttingProxy proxy = new CuttingProxy(Settings.URL);
        closeLater(proxy);
        expect(session(connectTo(proxy.url()), Mode.CLIENT).createConsumer(queue), "a", "b");
        proxy.cut();
        for (Message message : assertHolds(queue, "a", "b")) {
            assertDelivery(2, message);
        }
    }
}
