package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import javax.transaction.xa.XAException;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.AfterEach;

/** Gives each test destinations of its own, closes what it opened, and fails it on an error that it did not expect. */
abstract class Fixture {
    static final Target TARGET = Settings.TARGET;
    static final long PATIENCE_MS = Settings.PATIENCE_MS;
    private static final long SILENCE_MS = 250;

    final String name = unique();
    final Queue queue = new ActiveMQQueue(name);
    final Topic topic = new ActiveMQTopic(name);
    /** What the connections' exception listeners heard. */
    final BlockingQueue<Exception> errors = new LinkedBlockingQueue<>();
    private final Deque<AutoCloseable> opened = new ConcurrentLinkedDeque<>();
    private volatile boolean errorsExpected;

    interface Action {
        void run() throws Exception;
    }

    interface Handler {
        void handle(Message message) throws Exception;
    }

    enum Mode {
        AUTO(Session.AUTO_ACKNOWLEDGE),
        CLIENT(Session.CLIENT_ACKNOWLEDGE),
        DUPS_OK(Session.DUPS_OK_ACKNOWLEDGE),
        INDIVIDUAL(ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE),
        TRANSACTED(Session.SESSION_TRANSACTED);

        final int code;

        Mode(int code) {
            this.code = code;
        }

        /** Does what this mode asks of an application that has finished with these messages. */
        void settle(Session session, List<Message> messages) throws JMSException {
            if (this == TRANSACTED) {
                session.commit();
            } else if (this == CLIENT) {
                messages.get(messages.size() - 1).acknowledge();
            } else if (this == INDIVIDUAL) {
                for (Message message : messages) {
                    message.acknowledge();
                }
            }
        }
    }

    @AfterEach
    void closeAll() throws Exception {
        List<Exception> heard = List.copyOf(errors);
        for (AutoCloseable resource : opened) {
            try {
                resource.close();
            } catch (JMSException failure) {
                if (!errorsExpected) {
                    throw failure;
                }
            }
        }
        assertTrue(errorsExpected || heard.isEmpty(), () -> "an exception listener heard " + heard);
    }

    void closeLater(AutoCloseable resource) {
        opened.push(resource);
    }

    void expectErrors() {
        errorsExpected = true;
    }

    static String unique() {
        return "b" + Long.toUnsignedString(UUID.randomUUID().getLeastSignificantBits(), 36);
    }

    /** The options are those of a URL, without "jms.", such as "prefetchPolicy.all=1". */
    static ActiveMQConnectionFactory factory(String url, String... options) {
        var factory = new ActiveMQConnectionFactory(Settings.USER, Settings.PASSWORD, url);
        Map<String, Object> unused = new HashMap<>(Map.of(
                "redeliveryPolicy.initialRedeliveryDelay", "0", "redeliveryPolicy.redeliveryDelay", "0"));
        for (String option : options) {
            unused.put(option.split("=")[0], option.split("=")[1]);
        }
        factory.buildFromMap(unused);
        assertEquals(Map.of(), unused, "options that the client does not know");
        return factory;
    }

    ActiveMQConnection connectTo(String url, String... options) throws JMSException {
        var connection = (ActiveMQConnection) factory(url, options).createConnection();
        closeLater(connection::close);
        connection.setExceptionListener(errors::add);
        connection.start();
        return connection;
    }

    ActiveMQConnection connect(String... options) throws JMSException {
        return connectTo(Settings.URL, options);
    }

    ActiveMQConnection connectLimited() throws JMSException {
        return connect("userName=" + Settings.LIMITED_USER, "password=" + Settings.LIMITED_PASSWORD);
    }

    static ActiveMQSession session(Connection connection, Mode mode) throws JMSException {
        return (ActiveMQSession) connection.createSession(mode == Mode.TRANSACTED, mode.code);
    }

    /** A session on a connection of its own. */
    ActiveMQSession session(Mode mode, String... options) throws JMSException {
        return session(connect(options), mode);
    }

    ActiveMQSession session(String... options) throws JMSException {
        return session(Mode.AUTO, options);
    }

    /** Unlike closing a session or a consumer, this waits for the server. */
    static void disconnect(ActiveMQSession session) throws JMSException {
        session.getConnection().close();
    }

    static String[] numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj(Integer::toString).toArray(String[]::new);
    }

    /** The properties alternate between name and value. */
    static TextMessage message(Session session, String text, Object... properties) throws JMSException {
        TextMessage message = session.createTextMessage(text);
        for (int i = 0; i < properties.length; i += 2) {
            message.setObjectProperty((String) properties[i], properties[i + 1]);
        }
        return message;
    }

    static void send(Session session, Destination destination, Message... messages) throws JMSException {
        MessageProducer producer = session.createProducer(destination);
        for (Message message : messages) {
            producer.send(message);
        }
        producer.close();
    }

    static void send(Session session, Destination destination, String... texts) throws JMSException {
        Message[] messages = new Message[texts.length];
        for (int i = 0; i < texts.length; i++) {
            messages[i] = session.createTextMessage(texts[i]);
        }
        send(session, destination, messages);
    }

    /** Sends from another connection, and returns once the broker has them all. */
    void fill(Destination destination, String... texts) throws JMSException {
        ActiveMQSession session = session();
        send(session, destination, texts);
        disconnect(session);
    }

    static String text(Message message) throws JMSException {
        return assertInstanceOf(TextMessage.class, message).getText();
    }

    Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(PATIENCE_MS);
        assertNotNull(message, () -> "no message came; errors: " + errors);
        return message;
    }

    /** Receives exactly these texts, in this order. */
    List<Message> expect(MessageConsumer consumer, String... texts) throws JMSException {
        List<Message> messages = new ArrayList<>();
        for (String wanted : texts) {
            Message message = consumer.receive(PATIENCE_MS);
            assertNotNull(message, () -> "message \"" + wanted + "\" did not come; errors: " + errors);
            assertEquals(wanted, text(message));
            messages.add(message);
        }
        return messages;
    }

    Message expectOne(MessageConsumer consumer, String text) throws JMSException {
        return expect(consumer, text).get(0);
    }

    void expectInAnyOrder(MessageConsumer consumer, String... texts) throws JMSException {
        List<String> received = new ArrayList<>();
        while (received.size() < texts.length) {
            received.add(text(receive(consumer)));
        }
        assertSameTexts(received, texts);
    }

    static void assertSameTexts(Collection<String> received, String... texts) {
        assertEquals(Arrays.stream(texts).sorted().toList(), received.stream().sorted().toList());
    }

    static void expectNothing(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(SILENCE_MS);
        assertNull(message == null ? null : "\"" + text(message) + "\"", "a message came");
    }

    /** Consumes the queue, which must hold these texts and no more. A marker shows where it ends. */
    List<Message> assertHolds(Queue held, String... texts) throws JMSException {
        ActiveMQSession session = session();
        MessageConsumer consumer = session.createConsumer(held);
        List<Message> messages = expect(consumer, texts);
        send(session, held, "end of queue");
        expect(consumer, "end of queue");
        expectNothing(consumer);
        disconnect(session);
        return messages;
    }

    static void assertDelivery(int number, Message message) throws JMSException {
        assertEquals(number > 1, message.getJMSRedelivered(), "JMSRedelivered of " + text(message));
        assertEquals(number, message.getIntProperty("JMSXDeliveryCount"), "JMSXDeliveryCount of " + text(message));
    }

    void listen(MessageConsumer consumer, Handler handler) throws JMSException {
        consumer.setMessageListener(message -> {
            try {
                handler.handle(message);
            } catch (Exception | AssertionError failure) {
                errors.add(new Exception("a listener failed: " + failure));
            }
        });
    }

    /** Answers each request with "re: " and its text, under the request's message id. */
    void respond(Session session, Destination requests) throws JMSException {
        MessageProducer replies = session.createProducer(null);
        listen(session.createConsumer(requests), request -> {
            Message reply = session.createTextMessage("re: " + text(request));
            reply.setJMSCorrelationID(request.getJMSMessageID());
            replies.send(request.getJMSReplyTo(), reply);
        });
    }

    <T> List<T> take(BlockingQueue<T> source, int count) throws InterruptedException {
        List<T> taken = new ArrayList<>();
        while (taken.size() < count) {
            T next = source.poll(PATIENCE_MS, TimeUnit.MILLISECONDS);
            assertNotNull(next, () -> "only " + taken.size() + " of " + count + " came; errors: " + errors);
            taken.add(next);
        }
        return taken;
    }

    void await(String what, Callable<Boolean> condition) throws Exception {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(PATIENCE_MS);
        while (!condition.call()) {
            assertTrue(System.nanoTime() < deadline, () -> "timed out waiting until " + what + "; errors: " + errors);
            Thread.sleep(10);
        }
    }

    void awaitPrefetched(MessageConsumer consumer, int count) throws Exception {
        await(count + " are prefetched", () -> ((ActiveMQMessageConsumer) consumer).getMessageSize() >= count);
    }

    /** The refusal must name its cause. It may be thrown, or reach an exception listener. */
    void assertRefused(String cause, Action action) throws Exception {
        expectErrors();
        Throwable refusal;
        try {
            action.run();
            refusal = errors.poll(PATIENCE_MS, TimeUnit.MILLISECONDS);
            assertNotNull(refusal, "there was no refusal that names " + cause);
        } catch (JMSException | XAException thrown) {
            refusal = thrown;
        }
        StringBuilder said = new StringBuilder();
        for (; refusal != null; refusal = refusal.getCause()) {
            said.append(refusal.getMessage()).append("; ");
        }
        assertTrue(said.indexOf(cause) >= 0, "the refusal does not name " + cause + ": " + said);
    }

    /** Runs the actions at the same time, and throws the first one's failure. */
    static void concurrently(List<Action> actions) throws Exception {
        List<FutureTask<Void>> tasks = new ArrayList<>();
        for (Action action : actions) {
            tasks.add(new FutureTask<>(() -> {
                action.run();
                return null;
            }));
            new Thread(tasks.get(tasks.size() - 1)).start();
        }
        for (FutureTask<Void> task : tasks) {
            task.get();
        }
    }
}
