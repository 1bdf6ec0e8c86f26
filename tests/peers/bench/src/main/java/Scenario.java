import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/**
 * One way in which applications use JMS, repeated for "ms" milliseconds at "url" and "queue", with every message
 * checked. The answer is the messages that arrived, the nanoseconds that they took, and the median and 99th
 * percentile of one step.
 */
final class Scenario {
    private static final int WAIT_MS = 20_000;
    private static final int WINDOW = 1000;
    private static final int TRANSACTION = 10;
    private static final int SUBSCRIBERS = 4;

    private interface Step {
        void take() throws Exception;
    }

    private final Map<String, String> words;
    private final List<Sample> samples;
    /** One permit for each message that has arrived intact and is not yet counted. */
    private final Semaphore arrivals = new Semaphore(0);
    private volatile Exception failure;
    private long sent;
    private long arrived;

    Scenario(Map<String, String> words) {
        this.words = words;
        samples = Sample.generate(words);
    }

    private Session session(int mode) throws JMSException {
        return Clients.connect(words.get("url")).createSession(mode == Session.SESSION_TRANSACTED, mode);
    }

    private Destination queue(Session session) throws JMSException {
        return session.createQueue(words.get("queue"));
    }

    private Message message(Session session, long number) throws JMSException {
        Message message = samples.get((int) (number % samples.size())).toMessage(session);
        message.setLongProperty("number", number);
        return message;
    }

    private void check(Message message, long number) throws JMSException {
        if (message == null
                || message.getLongProperty("number") != number
                || !samples.get((int) (number % samples.size())).matches(message)) {
            throw new JMSException("message " + number + " did not arrive intact and in its turn");
        }
    }

    private interface Reaction {
        void to(Message message, long number) throws JMSException;
    }

    private void listen(Session session, Destination destination, Reaction reaction) throws JMSException {
        long[] next = {0};
        session.createConsumer(destination).setMessageListener(message -> {
            try {
                check(message, next[0]);
                reaction.to(message, next[0]++);
                arrivals.release();
            } catch (JMSException e) {
                failure = e;
            }
        });
    }

    private void awaitArrivals(long total) throws Exception {
        if (total > arrived && !arrivals.tryAcquire((int) (total - arrived), WAIT_MS, TimeUnit.MILLISECONDS)) {
            throw failure != null ? failure : new JMSException("messages stopped arriving after " + arrived);
        }
        arrived = Math.max(arrived, total);
    }

    /** `copies` is how many arrivals each send causes. */
    private String repeat(int copies, Step step) throws Exception {
        long[] times = new long[1 << 20];
        int steps = 0;
        long started = System.nanoTime();
        long until = started + Long.parseLong(words.get("ms")) * 1_000_000;
        for (long now = started; now < until && steps < times.length; ) {
            step.take();
            long before = now;
            now = System.nanoTime();
            times[steps++] = now - before;
        }
        awaitArrivals(sent * copies);
        long elapsed = System.nanoTime() - started;
        Arrays.sort(times, 0, steps);
        return arrived + " " + elapsed + " " + times[steps / 2] + " " + times[(int) (steps * 99L / 100)];
    }

    /** A step ends when no more than `window` messages are still on their way. */
    private String flow(boolean topic, int consumers, int window) throws Exception {
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        Destination destination = topic ? session.createTopic(words.get("queue")) : queue(session);
        for (int i = 0; i < consumers; i++) {
            listen(session(Session.AUTO_ACKNOWLEDGE), destination, (message, number) -> { });
        }
        MessageProducer producer = session.createProducer(destination);
        return repeat(consumers, () -> {
            producer.send(message(session, sent++));
            awaitArrivals((sent - window) * consumers);
        });
    }

    private String transactions() throws Exception {
        Session receiving = session(Session.SESSION_TRANSACTED);
        listen(receiving, queue(receiving), (message, number) -> {
            if (number % TRANSACTION == TRANSACTION - 1) {
                receiving.commit();
            }
        });
        Session session = session(Session.SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(queue(session));
        return repeat(1, () -> {
            for (int i = 0; i < TRANSACTION; i++) {
                producer.send(message(session, sent++));
            }
            session.commit();
            awaitArrivals(sent);
        });
    }

    private String requests() throws Exception {
        Session serving = session(Session.AUTO_ACKNOWLEDGE);
        MessageProducer replies = serving.createProducer(null);
        listen(serving, queue(serving), (request, n) -> replies.send(request.getJMSReplyTo(), message(serving, n)));
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        Destination replyTo = session.createTemporaryQueue();
        MessageConsumer consumer = session.createConsumer(replyTo);
        MessageProducer producer = session.createProducer(queue(session));
        return repeat(2, () -> {
            Message request = message(session, sent);
            request.setJMSReplyTo(replyTo);
            producer.send(request);
            check(consumer.receive(WAIT_MS), sent++);
            arrivals.release();
        });
    }

    /** As Spring's JmsTemplate does on a shared connection: a session and a producer or consumer for each message. */
    private String reopening(boolean consumes) throws Exception {
        Connection connection = Clients.connect(words.get("url"));
        Session direct = Clients.connect(words.get("direct")).createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageProducer feeder = direct.createProducer(queue(direct));
        if (!consumes) {
            listen(direct, queue(direct), (message, number) -> { });
        }
        return repeat(1, () -> {
            try (Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE)) {
                if (!consumes) {
                    try (MessageProducer producer = session.createProducer(queue(session))) {
                        producer.send(message(session, sent++));
                    }
                    return;
                }
                feeder.send(message(direct, sent));
                try (MessageConsumer consumer = session.createConsumer(queue(session))) {
                    check(consumer.receive(WAIT_MS), sent++);
                    arrivals.release();
                }
            }
        });
    }

    String run(String name) throws Exception {
        return switch (name) {
            case "streaming" -> flow(false, 1, WINDOW);
            case "synchronous" -> flow(false, 1, 0);
            case "fan-out" -> flow(true, SUBSCRIBERS, WINDOW / SUBSCRIBERS);
            case "transactions" -> transactions();
            case "request-reply" -> requests();
            case "reopen-producer" -> reopening(false);
            case "reopen-consumer" -> reopening(true);
            default -> throw new IllegalArgumentException("there is no scenario " + name);
        };
    }
}
