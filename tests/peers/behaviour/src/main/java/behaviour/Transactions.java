package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.nio.charset.StandardCharsets;
import java.util.List;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.XATransactionId;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class Transactions extends Fixture {
    private final Queue output = new ActiveMQQueue(name + "-out");

    @Test
    void sendsAppearOnlyAtCommit() throws Exception {
        Topic events = new ActiveMQTopic(unique());
        MessageConsumer consumer = session().createConsumer(queue);
        MessageConsumer subscriber = session().createConsumer(events);
        Session session = session(Mode.TRANSACTED);
        send(session, queue, "a", "b");
        send(session, events, "c");
        expectNothing(consumer);
        assertNull(subscriber.receiveNoWait());
        session.commit();
        expect(consumer, "a", "b");
        expect(subscriber, "c");
    }

    @Test
    void rollbackDiscardsSends() throws Exception {
        Session session = session(Mode.TRANSACTED);
        send(session, queue, "discarded");
        session.rollback();
        send(session, queue, "kept");
        session.commit();
        assertHolds(queue, "kept");
    }

    @Test
    void closeRollsBack() throws Exception {
        fill(queue, "input");
        ActiveMQSession session = session(Mode.TRANSACTED);
        expect(session.createConsumer(queue), "input");
        send(session, output, "output");
        disconnect(session);
        assertHolds(queue, "input");
        assertHolds(output);
    }

    @Test
    void commitMayExceedTheBrokersCredit() throws Exception {
        Session session = session(Mode.TRANSACTED);
        send(session, queue, numbers(0, 1100));
        session.commit();
        assertHolds(queue, numbers(0, 1100));
    }

    @Test
    void commitToATopicWithNoSubscriberSucceeds() throws Exception {
        Session session = session(Mode.TRANSACTED);
        send(session, new ActiveMQTopic(unique()), "unheard");
        send(session, queue, "a");
        session.commit();
        assertHolds(queue, "a");
    }

    @ParameterizedTest
    @ValueSource(strings = {
        "prefetchPolicy.all=1000", "prefetchPolicy.all=1", "prefetchPolicy.all=0", "transactedIndividualAck=true"
    })
    void rollbackRedeliversEachMessageOnce(String option) throws Exception {
        fill(queue, "a", "b", "c");
        ActiveMQSession session = session(Mode.TRANSACTED, option);
        MessageConsumer consumer = session.createConsumer(queue);
        for (int delivery = 1; delivery <= 3; delivery++) {
            assertDelivery(delivery, expect(consumer, "a", "b").get(1));
            session.rollback();
        }
        expect(consumer, "a", "b");
        session.commit();
        assertDelivery(1, expectOne(consumer, "c"));
        expectNothing(consumer);
        session.commit();
        disconnect(session);
        assertHolds(queue);
    }

    @Test
    void nonBlockingRedeliveryLetsLaterMessagesPass() throws Exception {
        fill(queue, "a", "b");
        ActiveMQSession session = session(
                Mode.TRANSACTED, "nonBlockingRedelivery=true", "redeliveryPolicy.initialRedeliveryDelay=300");
        MessageConsumer consumer = session.createConsumer(queue);
        awaitPrefetched(consumer, 2);
        expect(consumer, "a");
        session.rollback();
        expect(consumer, "b");
        session.commit();
        assertDelivery(2, expectOne(consumer, "a"));
        session.commit();
        disconnect(session);
        assertHolds(queue);
    }

    @Test
    void rolledBackMessageGoesToAnotherConsumerAfterClose() throws Exception {
        fill(queue, "a");
        ActiveMQSession session = session(Mode.TRANSACTED);
        expect(session.createConsumer(queue), "a");
        session.rollback();
        disconnect(session);
        assertTrue(assertHolds(queue, "a").get(0).getJMSRedelivered());
    }

    @Test
    void topicMessagesAreRedeliveredAfterRollback() throws Exception {
        Session session = session(Mode.TRANSACTED);
        MessageConsumer subscriber = session.createConsumer(topic);
        fill(topic, "a");
        expect(subscriber, "a");
        session.rollback();
        assertDelivery(2, expectOne(subscriber, "a"));
        session.commit();
        expectNothing(subscriber);
    }

    @Test
    void receivesAndSendsCommitTogether() throws Exception {
        fill(queue, "a", "b");
        ActiveMQSession session = session(Mode.TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "a");
        send(session, output, "discarded");
        session.rollback();
        for (String text : List.of("a", "b")) {
            expect(consumer, text);
            send(session, output, "from " + text);
            session.commit();
        }
        disconnect(session);
        assertHolds(queue);
        assertHolds(output, "from a", "from b");
    }

    @Test
    void consumerClosedBeforeCommitStillConsumes() throws Exception {
        fill(queue, "a", "b");
        ActiveMQSession session = session(Mode.TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "a");
        consumer.close();
        session.commit();
        disconnect(session);
        assertHolds(queue, "b");
    }

    @Test
    void sessionsOfOneConnectionAreIndependent() throws Exception {
        Connection connection = connect();
        Session first = session(connection, Mode.TRANSACTED);
        Session second = session(connection, Mode.TRANSACTED);
        Session third = session(connection, Mode.TRANSACTED);
        send(first, queue, "first");
        send(second, queue, "second");
        send(third, queue, "third");
        third.commit();
        second.rollback();
        first.commit();
        assertHolds(queue, "third", "first");
    }

    @Test
    void rolledBackSendLeavesNoDeduplicationId() throws Exception {
        Session session = session(Mode.TRANSACTED);
        send(session, queue, message(session, "a", "MessageDeduplicationId", name));
        session.rollback();
        send(session, queue, message(session, "a", "MessageDeduplicationId", name));
        session.commit();
        assertHolds(queue, "a");
    }

    @Test
    void deniedDestinationPublishesNothingAndKeepsTheInput() throws Exception {
        expectErrors();
        fill(queue, "input");
        ActiveMQSession session = session(connectLimited(), Mode.TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        MessageProducer producer = session.createProducer(null);
        expect(consumer, "input");
        producer.send(output, session.createTextMessage("before"));
        producer.send(new ActiveMQQueue("denied." + name), session.createTextMessage("denied"));
        producer.send(output, session.createTextMessage("after"));
        assertThrows(JMSException.class, session::commit);
        assertHolds(output);
        disconnect(session);
        assertHolds(queue, "input");
    }

    @Test
    void xaIsRefusedByTheGateway() throws Exception {
        var factory = new ActiveMQXAConnectionFactory(Settings.USER, Settings.PASSWORD, Settings.URL);
        XAConnection connection = factory.createXAConnection();
        closeLater(connection::close);
        connection.start();
        XASession session = connection.createXASession();
        XAResource resource = session.getXAResource();
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(1);
        xid.setGlobalTransactionId(name.getBytes(StandardCharsets.UTF_8));
        xid.setBranchQualifier(new byte[] {1});
        Action prepare = () -> {
            resource.start(xid, XAResource.TMNOFLAGS);
            send(session, queue, "a");
            resource.end(xid, XAResource.TMSUCCESS);
            assertEquals(XAResource.XA_OK, resource.prepare(xid));
        };
        if (TARGET.isGateway()) {
            assertRefused("XA", prepare);
            assertEquals(0, resource.recover(XAResource.TMSTARTRSCAN).length);
            assertHolds(queue);
        } else {
            prepare.run();
            resource.commit(xid, false);
            assertHolds(queue, "a");
        }
    }
}
