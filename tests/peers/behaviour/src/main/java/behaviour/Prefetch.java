package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class Prefetch extends Fixture {
    private static final String PULL = "prefetchPolicy.all=0";

    @Test
    void idleConsumerHoldsOnlyItsPrefetch() throws Exception {
        fill(queue, numbers(0, 12));
        MessageConsumer idle = session("prefetchPolicy.all=3").createConsumer(queue);
        awaitPrefetched(idle, 3);
        expect(session().createConsumer(queue), numbers(3, 12));
        expect(idle, "0", "1", "2");
    }

    @Test
    void destinationOptionSetsThePrefetch() throws Exception {
        fill(queue, "a", "b");
        MessageConsumer idle = session().createConsumer(new ActiveMQQueue(name + "?consumer.prefetchSize=1"));
        awaitPrefetched(idle, 1);
        expect(session().createConsumer(queue), "b");
    }

    @ParameterizedTest
    @EnumSource
    void pullTakesOneMessageAtATime(Mode mode) throws Exception {
        fill(queue, numbers(0, 4));
        ActiveMQSession session = session(mode, PULL);
        MessageConsumer puller = session.createConsumer(queue);
        List<Message> pulled = expect(puller, "0", "1");
        expect(session().createConsumer(queue), "2", "3");
        mode.settle(session, pulled);
        assertNull(puller.receiveNoWait());
    }

    @Test
    void pullOnAnEmptyQueueReturns() throws Exception {
        MessageConsumer puller = session(PULL).createConsumer(queue);
        assertNull(puller.receiveNoWait());
        long start = System.nanoTime();
        assertNull(puller.receive(300));
        assertTrue(System.nanoTime() - start >= TimeUnit.MILLISECONDS.toNanos(290), "it returned early");
    }

    @Test
    void receiveNoWaitFindsAWaitingMessage() throws Exception {
        fill(queue, "a");
        MessageConsumer puller = session(PULL).createConsumer(queue);
        if (TARGET.endsInActiveMQ()) {
            // ActiveMQ pages messages in on another thread, and may answer the first pull before that.
            AtomicReference<Message> pulled = new AtomicReference<>();
            await("a pull finds it", () -> {
                pulled.set(puller.receiveNoWait());
                return pulled.get() != null;
            });
            assertEquals("a", text(pulled.get()));
        } else {
            assertEquals("a", text(puller.receiveNoWait()));
        }
    }

    @Test
    void pullWithoutTimeOutWaitsAfterOthersTimedOut() throws Exception {
        MessageConsumer puller = session(PULL).createConsumer(queue);
        assertNull(puller.receive(20));
        assertNull(puller.receiveNoWait());
        concurrently(List.of(() -> assertEquals("a", text(puller.receive())), () -> fill(queue, "a")));
    }

    @Test
    void timedOutPullsLeaveNoCreditBehind() throws Exception {
        MessageConsumer puller = session(PULL).createConsumer(queue);
        for (int i = 0; i < 3; i++) {
            assertNull(puller.receive(50));
        }
        fill(queue, "a", "b", "c");
        for (Message message : assertHolds(queue, "a", "b", "c")) {
            assertDelivery(1, message);
        }
    }

    @Test
    void pullWorksOnATopic() throws Exception {
        MessageConsumer puller = session(PULL).createConsumer(topic);
        fill(topic, "a", "b");
        expect(puller, "a", "b");
        expectNothing(puller);
    }

    @Test
    void pullWorksWithASelector() throws Exception {
        Session session = session(PULL);
        send(session, queue, message(session, "a", "n", 1), message(session, "b", "n", 2));
        MessageConsumer puller = session.createConsumer(queue, "n = 2");
        expect(puller, "b");
        expectNothing(puller);
        expect(session().createConsumer(queue), "a");
    }

    @Test
    void consumerPerReceiveKeepsOrder() throws Exception {
        fill(queue, numbers(0, 15));
        Session session = session();
        for (String text : numbers(0, 15)) {
            MessageConsumer consumer = session.createConsumer(queue);
            expect(consumer, text);
            consumer.close();
        }
    }
}
