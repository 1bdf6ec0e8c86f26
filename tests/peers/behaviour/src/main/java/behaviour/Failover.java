package behaviour;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Destination;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.TransactionRolledBackException;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQMessageProducer;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.AsyncCallback;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.transport.DefaultTransportListener;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class Failover extends Fixture {
    private final Semaphore connections = new Semaphore(0);
    private CuttingProxy proxy;

    @BeforeEach
    void startProxy() throws IOException {
        proxy = new CuttingProxy(Settings.URL);
        closeLater(proxy);
        // ActiveMQ reports acknowledgements that were meant for the old connection.
        if (!TARGET.isGateway()) {
            expectErrors();
        }
    }

    private ActiveMQSession failover(Mode mode, String... options) throws JMSException {
        String url = "failover:(" + proxy.url() + ")?initialReconnectDelay=10&maxReconnectDelay=200";
        ActiveMQConnection connection = connectTo(url, options);
        connection.addTransportListener(new DefaultTransportListener() {
            // A client that reconnects very quickly reports no interruption, so only this report is counted.
            @Override
            public void transportResumed() {
                connections.release();
            }
        });
        return session(connection, mode);
    }

    private void reconnectAfter(Action cut) throws Exception {
        connections.drainPermits();
        cut.run();
        assertTrue(connections.tryAcquire(PATIENCE_MS, TimeUnit.MILLISECONDS), "the client did not reconnect");
    }

    /** The server handles a connection's commands in order, so one that it answers shows that it has the others. */
    private static void roundTrip(Session session) throws JMSException {
        session.createConsumer(new ActiveMQTopic(unique())).close();
    }

    @Test
    void producersAndConsumersAreReplayed() throws Exception {
        Topic events = new ActiveMQTopic(unique());
        Session session = failover(Mode.AUTO, "sendAcksAsync=false");
        MessageConsumer consumer = session.createConsumer(queue);
        MessageConsumer subscriber = session.createConsumer(events, "n = 1");
        MessageProducer producer = session.createProducer(queue);
        for (String text : numbers(0, 3)) {
            reconnectAfter(proxy::cut);
            producer.send(session.createTextMessage(text));
            expect(consumer, text);
            send(session, events, message(session, "other", "n", 2), message(session, text, "n", 1));
            expect(subscriber, text);
            // An acknowledgement is answered before the broker has it; a send after it is not.
            send(session, new ActiveMQQueue(name + "-other"), text);
        }
    }

    @Test
    void listenerWithABacklogResumes() throws Exception {
        ActiveMQSession session = failover(Mode.CLIENT, "prefetchPolicy.all=5");
        Set<String> heard = ConcurrentHashMap.newKeySet();
        session.getConnection().stop();
        listen(session.createConsumer(queue), message -> {
            heard.add(text(message));
            message.acknowledge();
        });
        fill(queue, numbers(0, 30));
        reconnectAfter(proxy::cut);
        session.getConnection().start();
        await("all have come", () -> heard.equals(Set.of(numbers(0, 30))));
    }

    @Test
    void waitingPullIsReplayed() throws Exception {
        MessageConsumer puller = failover(Mode.AUTO, "prefetchPolicy.all=0").createConsumer(queue);
        concurrently(List.of(() -> expect(puller, "a"), () -> {
            ActiveMQSession sender = session();
            reconnectAfter(proxy::cut);
            send(sender, queue, "a");
        }));
    }

    @Test
    void temporaryQueueIsReplayed() throws Exception {
        Session session = failover(Mode.AUTO);
        Destination temporary = session.createTemporaryQueue();
        MessageConsumer replies = session.createConsumer(temporary);
        reconnectAfter(proxy::cutClientSide);
        roundTrip(session);
        respond(session("watchTopicAdvisories=false"), queue);
        Message request = session.createTextMessage("a");
        request.setJMSReplyTo(temporary);
        send(session, queue, request);
        expect(replies, "re: a");
    }

    @Test
    void halfDeadConnectionIsEvicted() throws Exception {
        Topic events = new ActiveMQTopic(unique());
        Session session = failover(Mode.CLIENT, "clientID=" + name);
        MessageConsumer subscriber = session.createDurableSubscriber(events, "orders");
        MessageConsumer consumer = session.createConsumer(queue);
        fill(events, "a");
        fill(queue, "b");
        awaitPrefetched(subscriber, 1);
        awaitPrefetched(consumer, 1);
        reconnectAfter(proxy::cutClientSide);
        roundTrip(session);
        fill(events, "c");
        fill(queue, "d");
        expect(subscriber, "a", "c");
        expect(consumer, "b", "d");
        expectErrors();
        assertThrows(InvalidClientIDException.class, () -> connect("clientID=" + name));
    }

    @Test
    void prefetchedMessageIsNotTakenForADuplicate() throws Exception {
        ActiveMQSession session = failover(Mode.AUTO);
        MessageConsumer consumer = session.createConsumer(queue);
        send(session, queue, message(session, "a", "MessageDeduplicationId", name));
        awaitPrefetched(consumer, 1);
        reconnectAfter(proxy::cut);
        roundTrip(session);
        expect(consumer, "a");
        expectNothing(consumer);
        disconnect(session);
        assertHolds(queue);
    }

    /** On ActiveMQ itself the client withholds, and dead-letters, an unacknowledged individual message. */
    static List<Mode> modesThatRedeliver() {
        return TARGET.isGateway() ? List.of(Mode.CLIENT, Mode.INDIVIDUAL) : List.of(Mode.CLIENT);
    }

    @ParameterizedTest
    @MethodSource("modesThatRedeliver")
    void unacknowledgedMessageIsRedelivered(Mode mode) throws Exception {
        fill(queue, "a");
        ActiveMQSession session = failover(mode);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "a");
        reconnectAfter(proxy::cut);
        Message again = expectOne(consumer, "a");
        assertDelivery(2, again);
        again.acknowledge();
        disconnect(session);
        assertHolds(queue);
    }

    @Test
    void sendThatNeverArrivedIsRepeated() throws Exception {
        Session session = failover(Mode.AUTO, "useAsyncSend=true");
        var producer = (ActiveMQMessageProducer) session.createProducer(queue);
        proxy.loseRequests();
        CompletableFuture<Void> confirmed = sendWithCallback(producer, session.createTextMessage("a"));
        reconnectAfter(proxy::cut);
        confirmed.get();
        assertHolds(queue, "a");
    }

    @Test
    void sendWhoseAnswerWasLostIsStoredOnce() throws Exception {
        Session session = failover(Mode.AUTO);
        var producer = (ActiveMQMessageProducer) session.createProducer(queue);
        MessageConsumer consumer = session(Mode.CLIENT).createConsumer(queue);
        proxy.loseReplies();
        CompletableFuture<Void> confirmed = sendWithCallback(producer, session.createTextMessage("a"));
        expect(consumer, "a");
        reconnectAfter(proxy::cut);
        confirmed.get();
        producer.send(session.createTextMessage("b"));
        expect(consumer, "b");
    }

    private static CompletableFuture<Void> sendWithCallback(ActiveMQMessageProducer producer, Message message)
            throws JMSException {
        CompletableFuture<Void> confirmed = new CompletableFuture<>();
        producer.send(message, new AsyncCallback() {
            @Override
            public void onSuccess() {
                confirmed.complete(null);
            }

            @Override
            public void onException(JMSException failure) {
                confirmed.completeExceptionally(failure);
            }
        });
        return confirmed;
    }

    @Test
    void openTransactionsSendsAreReplayed() throws Exception {
        Session session = failover(Mode.TRANSACTED);
        send(session, queue, "a", "b");
        roundTrip(session);
        reconnectAfter(proxy::cut);
        send(session, queue, "c");
        session.commit();
        assertHolds(queue, "a", "b", "c");
    }

    @Test
    void interruptedTransactionMovesItsInputOnce() throws Exception {
        Queue output = new ActiveMQQueue(name + "-out");
        fill(queue, "input");
        ActiveMQSession session = failover(Mode.TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "input");
        send(session, output, "first attempt");
        reconnectAfter(proxy::cut);
        // The client commits if it recognises the input when that comes again, and otherwise rolls back.
        String committed = "first attempt";
        try {
            session.commit();
        } catch (TransactionRolledBackException rolledBack) {
            committed = "second attempt";
            expect(consumer, "input");
            send(session, output, committed);
            session.commit();
        }
        disconnect(session);
        assertHolds(output, committed);
        assertHolds(queue);
    }
}
