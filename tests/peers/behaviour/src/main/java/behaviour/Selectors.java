package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class Selectors extends Fixture {
    /** Each selector, after the samples that it matches. Sample c has no properties, so it shows what is unknown. */
    private static final List<String> GRAMMAR = """
            a   | colour = 'red'
            b   | colour <> 'red'
                | colour = 'RED'
            b   | n > 1
            ab  | n >= 1 AND n <= 20
            a   | price < 2
            b   | price = 20.25
            b   | price > 1.6E1
            b   | big > 4000000000
            b   | n * 2 + 1 = 41
            b   | n / 4 - 1 = 4
            a   | -price = -1.5
            a   | n + 2 * 3 = 7
            b   | (n + 2) * 3 = 66
            a   | flag
            b   | NOT flag
            b   | flag = FALSE
            a   | n BETWEEN 1 AND 19
            b   | n NOT BETWEEN 1 AND 19
            ab  | colour IN ('red', 'blue', 'green')
            b   | colour NOT IN ('red', 'green')
            a   | colour LIKE 'r_d'
            b   | colour NOT LIKE 'r%'
            a   | label LIKE '%!%' ESCAPE '!'
            b   | label LIKE '_!_%' ESCAPE '!'
                | colour LIKE 'r.d'
            a   | label = 'it''s 100%'
            b   | label = 'ä_ö'
            c   | colour IS NULL
            ab  | colour IS NOT NULL
            b   | NOT (colour = 'red')
            a   | missing = 1 OR colour = 'red'
                | NOT (missing = 1 OR colour = 'red')
            b   | NOT (colour = 'red' AND missing = 1)
            ab  | colour = 'red' or colour = 'blue' and n = 20
                | colour > 1
                | Colour = 'red'
            """.lines().toList();

    private static void sendSamples(Session session, Destination destination) throws JMSException {
        send(session, destination,
                message(session, "a", "colour", "red", "n", 1, "price", 1.5, "flag", true, "label", "it's 100%"),
                message(session, "b", "colour", "blue", "n", (short) 20, "price", 20.25f, "flag", false,
                        "label", "ä_ö", "big", 5_000_000_000L),
                message(session, "c"));
    }

    private static String selector(String row) {
        return row.substring(row.indexOf('|') + 2);
    }

    private static String row(String matches, String selector) {
        return "%-4s| %s".formatted(matches, selector);
    }

    private static void assertRows(List<String> found) {
        assertEquals(List.of(), found.stream().filter(row -> !GRAMMAR.contains(row)).toList(), "wrong matches");
    }

    private static Message correlated(Session session, String text, String id) throws JMSException {
        Message message = session.createTextMessage(text);
        message.setJMSCorrelationID(id);
        return message;
    }

    @Test
    void grammarOnATopic() throws Exception {
        Session session = session();
        Map<String, MessageConsumer> subscribers = new LinkedHashMap<>();
        for (String row : GRAMMAR) {
            subscribers.put(selector(row), session.createConsumer(topic, "(" + selector(row) + ") OR last = TRUE"));
        }
        sendSamples(session, topic);
        send(session, topic, message(session, "last", "last", true));
        List<String> found = new ArrayList<>();
        for (var subscriber : subscribers.entrySet()) {
            StringBuilder matches = new StringBuilder();
            for (String text; !(text = text(receive(subscriber.getValue()))).equals("last"); ) {
                matches.append(text);
            }
            found.add(row(matches.toString(), subscriber.getKey()));
        }
        assertRows(found);
    }

    @Test
    void grammarOnAQueue() throws Exception {
        Session session = session();
        sendSamples(session, queue);
        List<String> found = new ArrayList<>();
        for (String row : GRAMMAR) {
            found.add(row(String.join("", Browsers.browse(session, queue, selector(row))), selector(row)));
        }
        assertRows(found);
    }

    @ParameterizedTest
    @ValueSource(strings = {
        "JMSType = 'order'",
        "JMSPriority < 4",
        "JMSCorrelationID = 'abc'",
        "JMSDeliveryMode = 'NON_PERSISTENT'",
        "JMSTimestamp > 1000000000000"
    })
    void headersAreSelectable(String selector) throws Exception {
        Session session = session();
        for (Destination destination : List.of(queue, new ActiveMQTopic(unique()))) {
            MessageConsumer consumer = session.createConsumer(destination, selector);
            MessageProducer producer = session.createProducer(destination);
            producer.setDisableMessageTimestamp(true);
            producer.send(session.createTextMessage("plain"));
            producer.setDisableMessageTimestamp(false);
            Message marked = correlated(session, "marked", "abc");
            marked.setJMSType("order");
            producer.send(marked, DeliveryMode.NON_PERSISTENT, 2, 0);
            expect(consumer, "marked");
        }
    }

    @Test
    void messageIdIsTheOneThatTheClientSees() throws Exception {
        Session session = session();
        Message wanted = session.createTextMessage("wanted");
        send(session, queue, session.createTextMessage("before"), wanted, session.createTextMessage("after"));
        ActiveMQSession reader = session();
        expect(reader.createConsumer(queue, "JMSMessageID = '" + wanted.getJMSMessageID() + "'"), "wanted");
        disconnect(reader);
        assertHolds(queue, "before", "after");
    }

    @Test
    void messageIdMatchesAPattern() throws Exception {
        fill(queue, "other host");
        send(session("connectionIDPrefix=ID:host-a"), queue, "host a");
        expect(session().createConsumer(queue, "JMSMessageID LIKE '%host-a%'"), "host a");
    }

    @Test
    void messagesThatDoNotMatchKeepTheirOrder() throws Exception {
        ActiveMQSession session = session();
        for (int n = 0; n < 30; n++) {
            send(session, queue, message(session, "" + n, "wanted", n % 10 == 9));
        }
        MessageConsumer consumer = session.createConsumer(queue, "wanted");
        expect(consumer, "9", "19", "29");
        expectNothing(consumer);
        disconnect(session);
        assertHolds(queue, Arrays.stream(numbers(0, 30)).filter(text -> !text.endsWith("9")).toArray(String[]::new));
    }

    @Test
    void matchIsFoundBehindMoreThanThePrefetch() throws Exception {
        fill(queue, numbers(0, 100));
        Session session = session("prefetchPolicy.all=1");
        MessageConsumer consumer = session.createConsumer(queue, "wanted");
        expectNothing(consumer);
        send(session, queue, message(session, "a", "wanted", true), message(session, "b", "wanted", true));
        expect(consumer, "a", "b");
    }

    @Test
    void waitingSelectorStarvesNoOne() throws Exception {
        MessageConsumer waiting = session().createConsumer(queue, "JMSCorrelationID = 'never'");
        fill(queue, numbers(0, 10));
        expectNothing(waiting);
        expect(session().createConsumer(queue), numbers(0, 10));
    }

    @Test
    void standingConsumersShareAReplyQueue() throws Exception {
        List<String> ids = List.of("x", "y", "z");
        List<Action> readers = new ArrayList<>();
        for (String id : ids) {
            Connection connection = connectTo(id.equals("z") ? Settings.SECOND_URL : Settings.URL);
            Session reader = session(connection, Mode.AUTO);
            MessageConsumer consumer = reader.createConsumer(queue, "JMSCorrelationID = '" + id + "'");
            readers.add(() -> expect(consumer, id + 0, id + 1, id + 2, id + 3));
        }
        Session session = session();
        for (int n = 0; n < 4; n++) {
            for (String id : ids) {
                send(session, queue, correlated(session, id + n, id));
            }
        }
        concurrently(readers);
    }

    @Test
    void consumerPerRequestSharesAReplyQueue() throws Exception {
        Queue replies = new ActiveMQQueue(name + ".replies");
        fill(replies, "unclaimed");
        respond(session(), queue);
        List<Action> requesters = new ArrayList<>();
        for (String requester : numbers(0, 4)) {
            ActiveMQSession session = session();
            requesters.add(() -> {
                for (String n : numbers(0, 4)) {
                    Message request = session.createTextMessage(requester + n);
                    request.setJMSReplyTo(replies);
                    send(session, queue, request);
                    String selector = "JMSCorrelationID = '" + request.getJMSMessageID() + "'";
                    MessageConsumer consumer = session.createConsumer(replies, selector);
                    expect(consumer, "re: " + requester + n);
                    consumer.close();
                }
                disconnect(session);
            });
        }
        concurrently(requesters);
        assertHolds(replies, "unclaimed");
    }

    @Test
    void transactedSelectorConsumesOnlyItsMatches() throws Exception {
        sendSamples(session(), queue);
        ActiveMQSession session = session(Mode.TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue, "colour = 'blue'");
        expect(consumer, "b");
        session.rollback();
        expect(consumer, "b");
        session.commit();
        disconnect(session);
        assertHolds(queue, "a", "c");
    }
}
