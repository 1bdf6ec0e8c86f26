package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class Acknowledgements extends Fixture {
    @ParameterizedTest
    @EnumSource
    void settledMessagesAreGone(Mode mode) throws Exception {
        fill(queue, numbers(0, 5));
        ActiveMQSession session = session(mode);
        List<Message> messages = expect(session.createConsumer(queue), numbers(0, 5));
        for (Message message : messages) {
            assertDelivery(1, message);
        }
        mode.settle(session, messages);
        disconnect(session);
        assertHolds(queue);
    }

    @ParameterizedTest
    @EnumSource
    void queueBatchMayExceedThePrefetch(Mode mode) throws Exception {
        fill(queue, numbers(0, 40));
        ActiveMQSession session = session(mode, "prefetchPolicy.all=4");
        MessageConsumer consumer = session.createConsumer(queue);
        mode.settle(session, expect(consumer, numbers(0, 25)));
        mode.settle(session, expect(consumer, numbers(25, 40)));
        disconnect(session);
        assertHolds(queue);
    }

    @ParameterizedTest
    @EnumSource
    void topicBatchMayExceedThePrefetch(Mode mode) throws Exception {
        ActiveMQSession session = session(mode, "prefetchPolicy.all=4");
        MessageConsumer consumer = session.createConsumer(topic);
        fill(topic, numbers(0, 30));
        mode.settle(session, expect(consumer, numbers(0, 30)));
        expectNothing(consumer);
    }

    @ParameterizedTest
    @EnumSource(names = {"CLIENT", "INDIVIDUAL", "TRANSACTED"})
    void unsettledMessagesComeBackInOrder(Mode mode) throws Exception {
        fill(queue, numbers(0, 5));
        ActiveMQSession session = session(mode);
        MessageConsumer consumer = session.createConsumer(queue);
        mode.settle(session, expect(consumer, "0", "1"));
        expect(consumer, "2", "3", "4");
        disconnect(session);
        for (Message message : assertHolds(queue, "2", "3", "4")) {
            assertDelivery(2, message);
        }
    }

    @Test
    void clientAcknowledgeCoversTheWholeSession() throws Exception {
        Queue other = new ActiveMQQueue(unique());
        fill(queue, "a", "b");
        fill(other, "c");
        ActiveMQSession session = session(Mode.CLIENT);
        Message first = expect(session.createConsumer(queue), "a", "b").get(0);
        expect(session.createConsumer(other), "c");
        first.acknowledge();
        disconnect(session);
        assertHolds(queue);
        assertHolds(other);
    }

    @Test
    void individualAcknowledgeCoversOneMessage() throws Exception {
        fill(queue, numbers(0, 5));
        ActiveMQSession session = session(Mode.INDIVIDUAL);
        List<Message> messages = expect(session.createConsumer(queue), numbers(0, 5));
        messages.get(3).acknowledge();
        messages.get(1).acknowledge();
        disconnect(session);
        assertHolds(queue, "0", "2", "4");
    }

    @Test
    void optimizedAcknowledgeNeitherStallsNorLeavesATail() throws Exception {
        fill(queue, numbers(0, 47));
        ActiveMQSession session =
                session("optimizeAcknowledge=true", "optimizeAcknowledgeTimeOut=0", "prefetchPolicy.all=20");
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, numbers(0, 47));
        consumer.close();
        disconnect(session);
        assertHolds(queue);
    }

    @Test
    void synchronousAcknowledgementsAreAnswered() throws Exception {
        fill(queue, "a", "b");
        ActiveMQSession session = session("sendAcksAsync=false");
        expect(session.createConsumer(queue), "a", "b");
        disconnect(session);
        assertHolds(queue);
    }

    @Test
    void listenerGetsMoreThanTheDefaultPrefetchInOrder() throws Exception {
        BlockingQueue<String> heard = new LinkedBlockingQueue<>();
        listen(session().createConsumer(queue), message -> heard.add(text(message)));
        send(session("useAsyncSend=true"), queue, numbers(0, 1200));
        assertEquals(List.of(numbers(0, 1200)), take(heard, 1200));
    }

    @Test
    void competingConsumersGetEachMessageOnce() throws Exception {
        BlockingQueue<String> heard = new LinkedBlockingQueue<>();
        List<ActiveMQSession> sessions = List.of(session("prefetchPolicy.all=2"), session("prefetchPolicy.all=2"));
        for (Session session : sessions) {
            listen(session.createConsumer(queue), message -> heard.add(text(message)));
        }
        fill(queue, numbers(0, 40));
        assertSameTexts(take(heard, 40), numbers(0, 40));
        for (ActiveMQSession session : sessions) {
            disconnect(session);
        }
        assertEquals(List.of(), List.copyOf(heard));
        assertHolds(queue);
    }
}
