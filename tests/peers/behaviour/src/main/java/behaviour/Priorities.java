package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import org.apache.activemq.ActiveMQSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class Priorities extends Fixture {
    private static final String[] SENT = {"1", "9", "4", "0", "5", "3"};
    private static final String[] BY_PRIORITY = {"9", "5", "4", "3", "1", "0"};

    private void sendAll() throws JMSException {
        Session session = session();
        MessageProducer producer = session.createProducer(queue);
        for (String priority : SENT) {
            producer.send(session.createTextMessage(priority), DeliveryMode.PERSISTENT, Integer.parseInt(priority), 0);
        }
    }

    @Test
    void backlogIsOrderedExceptOnAStockActiveMQ() throws Exception {
        sendAll();
        for (Message message : assertHolds(queue, TARGET.endsInActiveMQ() ? SENT : BY_PRIORITY)) {
            assertEquals(text(message), Integer.toString(message.getJMSPriority()));
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"AUTO", "INDIVIDUAL", "TRANSACTED"})
    void clientMayConsumeItsPrefetchOutOfOrder(Mode mode) throws Exception {
        ActiveMQSession session = session(mode, "messagePrioritySupported=true");
        MessageConsumer consumer = session.createConsumer(queue);
        sendAll();
        awaitPrefetched(consumer, SENT.length);
        mode.settle(session, expect(consumer, "9", "5", "4"));
        disconnect(session);
        assertHolds(queue, TARGET.endsInActiveMQ() ? new String[] {"1", "0", "3"} : new String[] {"3", "1", "0"});
    }
}
