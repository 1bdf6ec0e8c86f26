package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import org.apache.activemq.ActiveMQSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class Expiry extends Fixture {
    /** Not persistent, since ActiveMQ would fill the shared dead-letter queue with those. */
    private static Message sendWithTtl(Session session, Destination destination, String text, long ttl)
            throws JMSException {
        Message message = session.createTextMessage(text);
        session.createProducer(destination).send(message, DeliveryMode.NON_PERSISTENT, 4, ttl);
        return message;
    }

    private void awaitExpiry(Message message) throws Exception {
        await("it has expired", () -> System.currentTimeMillis() > message.getJMSExpiration() + 100);
    }

    @Test
    void serverWithholdsExpiredMessages() throws Exception {
        Session session = session("alwaysSyncSend=true");
        sendWithTtl(session, queue, "lasting", 600_000);
        Message brief = sendWithTtl(session, queue, "brief", 200);
        sendWithTtl(session, queue, "eternal", 0);
        awaitExpiry(brief);
        assertEquals(List.of("lasting", "eternal"), Browsers.browse(session, queue, null));
        MessageConsumer consumer = session("consumerExpiryCheckEnabled=false").createConsumer(queue);
        assertEquals(0, expect(consumer, "lasting", "eternal").get(1).getJMSExpiration());
    }

    @ParameterizedTest
    @EnumSource(names = {"AUTO", "CLIENT", "TRANSACTED"})
    void expiryInThePrefetchLeavesAHoleInTheBatch(Mode mode) throws Exception {
        ActiveMQSession session = session(mode);
        MessageConsumer consumer = session.createConsumer(queue);
        Session sender = session("alwaysSyncSend=true");
        sendWithTtl(sender, queue, "a", 0);
        Message brief = sendWithTtl(sender, queue, "brief", 700);
        sendWithTtl(sender, queue, "b", 0);
        awaitExpiry(brief);
        mode.settle(session, expect(consumer, "a", "b"));
        disconnect(session);
        assertHolds(queue);
    }

    @Test
    void expiredMessagesFreeThePrefetchWindow() throws Exception {
        MessageConsumer consumer = session("prefetchPolicy.all=1").createConsumer(queue);
        Session sender = session("alwaysSyncSend=true");
        Message brief = sendWithTtl(sender, queue, "brief", 500);
        sendWithTtl(sender, queue, "a", 0);
        awaitExpiry(brief);
        expect(consumer, "a");
    }

    @Test
    void messagesExpireInAnOfflineSubscription() throws Exception {
        Session session = session("clientID=" + name, "alwaysSyncSend=true", "consumerExpiryCheckEnabled=false");
        session.createDurableSubscriber(topic, "orders").close();
        Message brief = sendWithTtl(session, topic, "brief", 200);
        send(session, topic, "a");
        awaitExpiry(brief);
        expect(session.createDurableSubscriber(topic, "orders"), "a");
    }
}
