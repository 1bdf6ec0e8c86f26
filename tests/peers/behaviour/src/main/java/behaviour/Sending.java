package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;

class Sending extends Fixture {
    @Test
    void closeLosesNoAsynchronousSend() throws Exception {
        ActiveMQSession session = session("useAsyncSend=true");
        send(session, queue, numbers(0, 300));
        disconnect(session);
        assertHolds(queue, numbers(0, 300));
    }

    @Test
    void producerWindowIsReplenished() throws Exception {
        ActiveMQSession session = session("useAsyncSend=true", "producerWindowSize=4096");
        send(session, queue, numbers(0, 50));
        disconnect(session);
        assertHolds(queue, numbers(0, 50));
    }

    @Test
    void anonymousProducerKeepsOrderPerDestination() throws Exception {
        MessageConsumer subscriber = session().createConsumer(topic);
        ActiveMQSession session = session("useAsyncSend=true");
        MessageProducer producer = session.createProducer(null);
        for (String text : numbers(0, 10)) {
            producer.send(queue, session.createTextMessage(text));
            producer.send(topic, session.createTextMessage("topic " + text));
        }
        for (String text : numbers(0, 10)) {
            assertEquals(topic, expectOne(subscriber, "topic " + text).getJMSDestination());
        }
        assertEquals(queue, assertHolds(queue, numbers(0, 10)).get(0).getJMSDestination());
    }

    @Test
    void headersArriveAsSent() throws Exception {
        Session session = session();
        Message sent = message(session, "a", "count", 7);
        sent.setJMSType("order");
        sent.setJMSCorrelationID("abc");
        session.createProducer(queue).send(sent, DeliveryMode.PERSISTENT, 2, 100_000);
        Message received = expectOne(session().createConsumer(queue), "a");
        assertEquals(sent.getJMSMessageID(), received.getJMSMessageID());
        assertEquals(sent.getJMSTimestamp(), received.getJMSTimestamp());
        assertEquals(sent.getJMSExpiration(), received.getJMSExpiration());
        assertEquals("order", received.getJMSType());
        assertEquals("abc", received.getJMSCorrelationID());
        assertEquals(2, received.getJMSPriority());
        assertEquals(DeliveryMode.PERSISTENT, received.getJMSDeliveryMode());
        assertEquals(7, received.getObjectProperty("count"));
    }

    @Test
    void replyToKeepsItsNameAndKind() throws Exception {
        Session session = session();
        MessageConsumer consumer = session().createConsumer(queue);
        for (Destination replyTo :
                List.of(queue, topic, session.createTemporaryQueue(), session.createTemporaryTopic())) {
            Message message = session.createTextMessage("a");
            message.setJMSReplyTo(replyTo);
            send(session, queue, message);
            assertEquals(replyTo, expectOne(consumer, "a").getJMSReplyTo());
        }
    }

    @Test
    void receivedMessageCanBeSentOn() throws Exception {
        fill(queue, "a");
        Session session = session();
        MessageConsumer consumer = session.createConsumer(queue);
        send(session, queue, expectOne(consumer, "a"));
        assertDelivery(1, expectOne(consumer, "a"));
    }

    @Test
    void deniedSendThrowsAndLeavesTheConnectionUsable() throws Exception {
        Session session = session(connectLimited(), Mode.AUTO);
        MessageProducer producer = session.createProducer(null);
        Queue denied = new ActiveMQQueue("denied." + name);
        assertThrows(JMSSecurityException.class, () -> producer.send(denied, session.createTextMessage("denied")));
        producer.send(queue, session.createTextMessage("allowed"));
        assertHolds(queue, "allowed");
        assertHolds(denied);
    }

    @Test
    void deniedConsumerThrowsAndLeavesOthersRunning() throws Exception {
        Session session = session(connectLimited(), Mode.AUTO);
        MessageConsumer allowed = session.createConsumer(queue);
        assertThrows(JMSSecurityException.class, () -> session.createConsumer(new ActiveMQQueue("denied." + name)));
        fill(queue, "a");
        expect(allowed, "a");
    }

    @Test
    void oneConnectionCarriesMoreSessionsThanRabbitMQAllows() throws Exception {
        Connection connection = connect();
        BlockingQueue<String> heard = new LinkedBlockingQueue<>();
        for (String text : numbers(0, 70)) {
            Session session = session(connection, Mode.AUTO);
            session.createProducer(queue).send(session.createTextMessage(text));
            listen(session.createConsumer(queue), message -> heard.add(text(message)));
        }
        assertSameTexts(take(heard, 70), numbers(0, 70));
    }
}
