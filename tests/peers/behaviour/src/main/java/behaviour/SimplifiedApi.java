package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.BytesMessage;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** JMS 2's JMSContext, which only the 6.x client has. */
class SimplifiedApi extends Fixture {
    private JMSContext context(Mode mode) {
        JMSContext context = factory(Settings.URL).createContext(Settings.USER, Settings.PASSWORD, mode.code);
        closeLater(context);
        return context;
    }

    private static Message next(JMSConsumer consumer, String text) throws JMSException {
        Message message = consumer.receive(PATIENCE_MS);
        assertEquals(text, text(message));
        return message;
    }

    @Test
    void producerSetsBodiesHeadersAndProperties() throws Exception {
        JMSContext context = context(Mode.AUTO);
        context.createProducer().setProperty("n", 7).setJMSType("order").setPriority(6).send(queue, "a");
        context.createProducer().send(queue, Map.<String, Object>of("count", 7L)).send(queue, new byte[] {1, 2});
        JMSConsumer consumer = context.createConsumer(queue);
        Message first = next(consumer, "a");
        assertEquals(7, first.getObjectProperty("n"));
        assertEquals("order", first.getJMSType());
        assertEquals(6, first.getJMSPriority());
        assertEquals(7L, assertInstanceOf(MapMessage.class, consumer.receive(PATIENCE_MS)).getObject("count"));
        assertEquals(2, assertInstanceOf(BytesMessage.class, consumer.receive(PATIENCE_MS)).getBodyLength());
    }

    @Test
    void transactionRollsBackAndCommits() throws Exception {
        JMSContext context = context(Mode.TRANSACTED);
        context.createProducer().send(queue, "discarded");
        context.rollback();
        context.createProducer().send(queue, "a");
        context.commit();
        JMSConsumer consumer = context.createConsumer(queue);
        next(consumer, "a");
        context.rollback();
        assertDelivery(2, next(consumer, "a"));
        context.commit();
        context.close();
        assertHolds(queue);
    }

    @Test
    void contextRecoversAndAcknowledges() throws Exception {
        fill(queue, "a");
        JMSContext context = context(Mode.CLIENT);
        JMSConsumer consumer = context.createConsumer(queue);
        next(consumer, "a");
        context.recover();
        assertDelivery(2, next(consumer, "a"));
        context.acknowledge();
        context.close();
        assertHolds(queue);
    }

    @Test
    void durableConsumerKeepsMessagesWhileClosed() throws Exception {
        JMSContext context = context(Mode.AUTO);
        context.setClientID(name);
        context.createDurableConsumer(topic, "orders").close();
        fill(topic, "a");
        try (JMSConsumer consumer = context.createDurableConsumer(topic, "orders")) {
            next(consumer, "a");
        }
        context.unsubscribe("orders");
        assertThrows(InvalidDestinationRuntimeException.class, () -> context.unsubscribe("orders"));
    }

    @Test
    void replyComesToATemporaryQueue() throws Exception {
        respond(session(), queue);
        JMSContext context = context(Mode.AUTO);
        Queue replies = context.createTemporaryQueue();
        context.createProducer().setJMSReplyTo(replies).send(queue, "a");
        next(context.createConsumer(replies), "re: a");
    }
}
