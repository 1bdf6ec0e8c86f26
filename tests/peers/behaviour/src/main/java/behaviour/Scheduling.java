package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.ScheduledMessage;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class Scheduling extends Fixture {
    /** ActiveMQ's scheduler rounds the start of a delay down, by up to a second. */
    private static final long ROUNDING_MS = TARGET.endsInActiveMQ() ? 1000 : 0;
    private static final long DELAY_MS = 1000 + ROUNDING_MS;

    private static Message delayed(Session session, String text, Object delay) throws JMSException {
        return message(session, text, ScheduledMessage.AMQ_SCHEDULED_DELAY, delay);
    }

    private Message expectAfterDelay(MessageConsumer consumer, long start) throws JMSException {
        Message message = expectOne(consumer, "delayed");
        long waited = System.currentTimeMillis() - start;
        assertTrue(waited >= DELAY_MS - ROUNDING_MS, "it came after only " + waited + " ms");
        return message;
    }

    @ParameterizedTest
    @ValueSource(strings = {"queue", "topic"})
    void delayedMessageComesLateAndOnce(String kind) throws Exception {
        Destination destination = kind.equals("queue") ? queue : topic;
        MessageConsumer consumer = session().createConsumer(destination);
        Session session = session();
        long start = System.currentTimeMillis();
        send(session, destination, delayed(session, "delayed", DELAY_MS));
        Message message = expectAfterDelay(consumer, start);
        // A classic queue says of a dead-lettered message only that it has been in a queue before.
        assertDelivery(TARGET == Target.RABBITMQ && destination == queue ? 2 : 1, message);
        assertEquals(destination, message.getJMSDestination());
        expectNothing(consumer);
    }

    @Test
    void delayOutlivesItsSenderAndMayBeText() throws Exception {
        ActiveMQSession session = session();
        long start = System.currentTimeMillis();
        send(session, queue, delayed(session, "delayed", Long.toString(DELAY_MS)));
        disconnect(session);
        expectAfterDelay(session().createConsumer(queue), start);
    }

    @Test
    void longDelayHoldsNothingElseBack() throws Exception {
        Session session = session();
        send(session, queue, delayed(session, "long", 600_000), session.createTextMessage("none"));
        send(session, queue, delayed(session, "short", 200));
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "none", "short");
        expectNothing(consumer);
    }

    @Test
    void delayWorksInATransaction() throws Exception {
        MessageConsumer consumer = session().createConsumer(queue);
        Session session = session(Mode.TRANSACTED);
        send(session, queue, delayed(session, "discarded", 1));
        session.rollback();
        long start = System.currentTimeMillis();
        send(session, queue, delayed(session, "delayed", DELAY_MS));
        session.commit();
        expectAfterDelay(consumer, start);
    }

    @Test
    void repetitionNeedsActiveMQ() throws Exception {
        ActiveMQSession session = session();
        Message repeated = delayed(session, "a", 100);
        repeated.setLongProperty(ScheduledMessage.AMQ_SCHEDULED_PERIOD, 100);
        repeated.setIntProperty(ScheduledMessage.AMQ_SCHEDULED_REPEAT, 2);
        if (TARGET.endsInActiveMQ()) {
            send(session, queue, repeated);
            expect(session.createConsumer(queue), "a", "a", "a");
            disconnect(session);
        } else {
            assertRefused("AMQ_SCHEDULED_", () -> send(session, queue, repeated));
        }
        assertHolds(queue);
    }
}
