package behaviour;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;

class PoisonMessages extends Fixture {
    private static final String TWO_REDELIVERIES = "redeliveryPolicy.maximumRedeliveries=2";

    private void sendPoison(Destination destination, int deliveryMode) throws JMSException {
        Session session = session();
        MessageProducer producer = session.createProducer(destination);
        producer.send(message(session, "poison", "test", name, "count", 7), deliveryMode, 4, 0);
        producer.send(session.createTextMessage("good"), deliveryMode, 4, 0);
    }

    private void rollBackUntilPoisoned(ActiveMQSession session, MessageConsumer consumer) throws JMSException {
        for (int delivery = 1; delivery <= 3; delivery++) {
            assertDelivery(delivery, expectOne(consumer, "poison"));
            session.rollback();
        }
        expect(consumer, "good");
        session.commit();
        disconnect(session);
    }

    /** Every test shares the dead-letter queue. */
    private MessageConsumer deadLetters() throws JMSException {
        return session().createConsumer(new ActiveMQQueue("ActiveMQ.DLQ"), "test = '" + name + "'");
    }

    private void expectDeadLetter(String cause) throws JMSException {
        MessageConsumer deadLetters = deadLetters();
        Message dead = expectOne(deadLetters, "poison");
        assertEquals(7, dead.getObjectProperty("count"));
        String given = dead.getStringProperty("dlqDeliveryFailureCause");
        assertTrue(given != null && given.contains(cause), "dlqDeliveryFailureCause is " + given);
        expectNothing(deadLetters);
    }

    @Test
    void rollbacksEndInTheDeadLetterQueue() throws Exception {
        sendPoison(queue, DeliveryMode.PERSISTENT);
        ActiveMQSession session = session(Mode.TRANSACTED, TWO_REDELIVERIES);
        rollBackUntilPoisoned(session, session.createConsumer(queue));
        expectDeadLetter("RedeliveryPolicy");
        assertHolds(queue);
    }

    @Test
    void durableSubscriptionsHaveDeadLettersToo() throws Exception {
        ActiveMQSession session = session(Mode.TRANSACTED, TWO_REDELIVERIES, "clientID=" + name);
        MessageConsumer subscriber = session.createDurableSubscriber(topic, "orders");
        sendPoison(topic, DeliveryMode.PERSISTENT);
        rollBackUntilPoisoned(session, subscriber);
        expectDeadLetter("RedeliveryPolicy");
    }

    @Test
    void gatewayKeepsNonPersistentOnesThatActiveMQDiscards() throws Exception {
        sendPoison(queue, DeliveryMode.NON_PERSISTENT);
        ActiveMQSession session = session(Mode.TRANSACTED, TWO_REDELIVERIES);
        rollBackUntilPoisoned(session, session.createConsumer(queue));
        if (TARGET.isGateway()) {
            expectDeadLetter("RedeliveryPolicy");
        } else {
            expectNothing(deadLetters());
        }
        assertHolds(queue);
    }

    @Test
    void listenersExceptionIsTheCause() throws Exception {
        sendPoison(queue, DeliveryMode.PERSISTENT);
        BlockingQueue<Message> handled = new LinkedBlockingQueue<>();
        session(TWO_REDELIVERIES).createConsumer(queue).setMessageListener(message -> {
            if (assertDoesNotThrow(() -> text(message)).equals("poison")) {
                throw new IllegalArgumentException("no such customer");
            }
            handled.add(message);
        });
        assertEquals("good", text(take(handled, 1).get(0)));
        expectDeadLetter("no such customer");
    }

    @Test
    void deadLetterWithADeduplicationIdCanBeReplayed() throws Exception {
        ActiveMQSession session = session(Mode.TRANSACTED, "redeliveryPolicy.maximumRedeliveries=0");
        send(session, queue, message(session, "poison", "test", name, "MessageDeduplicationId", name));
        session.commit();
        expect(session.createConsumer(queue), "poison");
        session.rollback();
        disconnect(session);
        send(session(), queue, expectOne(deadLetters(), "poison"));
        assertHolds(queue, "poison");
    }
}
