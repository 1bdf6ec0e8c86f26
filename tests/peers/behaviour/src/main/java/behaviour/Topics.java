package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class Topics extends Fixture {
    @Test
    void everySubscriberGetsEveryMessage() throws Exception {
        List<MessageConsumer> subscribers = new ArrayList<>();
        for (Session session : List.of(session(), session())) {
            for (int i = 0; i < 3; i++) {
                subscribers.add(session.createConsumer(topic));
            }
        }
        fill(topic, numbers(0, 10));
        for (MessageConsumer subscriber : subscribers) {
            assertDelivery(1, expect(subscriber, numbers(0, 10)).get(0));
        }
    }

    @Test
    void withNoSubscriberASendSucceedsAndIsDropped() throws Exception {
        fill(topic, "unheard");
        MessageConsumer subscriber = session().createConsumer(topic);
        fill(topic, "heard");
        expect(subscriber, "heard");
    }

    @Test
    void closedSubscriberMissesMessages() throws Exception {
        Session session = session();
        session.createConsumer(topic).close();
        send(session, topic, "missed");
        MessageConsumer subscriber = session.createConsumer(topic);
        send(session, topic, "heard");
        expect(subscriber, "heard");
    }

    @Test
    void queueAndTopicOfOneNameAreApart() throws Exception {
        Session session = session();
        MessageConsumer subscriber = session.createConsumer(topic);
        MessageConsumer consumer = session.createConsumer(queue);
        send(session, queue, "queue 1");
        send(session, topic, "topic 1");
        send(session, queue, "queue 2");
        expect(subscriber, "topic 1");
        expect(consumer, "queue 1", "queue 2");
        expectNothing(subscriber);
    }

    @ParameterizedTest
    @CsvSource({"*, eu us", "*.fx, eu.fx us.fx", "eu.>, eu eu.fx eu.fx.spot", ">, eu us eu.fx us.fx eu.fx.spot"})
    void wildcardsMatchAsOnActiveMQ(String pattern, String matches) throws Exception {
        Session session = session();
        MessageConsumer subscriber = session.createConsumer(new ActiveMQTopic(name + "." + pattern));
        for (String suffix : List.of("eu", "us", "eu.fx", "us.fx", "eu.fx.spot")) {
            send(session, new ActiveMQTopic(name + "." + suffix), suffix);
        }
        List<String> received = new ArrayList<>();
        while (received.size() < matches.split(" ").length) {
            Message message = receive(subscriber);
            assertEquals(new ActiveMQTopic(name + "." + text(message)), message.getJMSDestination());
            received.add(text(message));
        }
        assertSameTexts(received, matches.split(" "));
        expectNothing(subscriber);
    }

    @Test
    void noLocalHidesOnlyItsOwnConnection() throws Exception {
        Connection connection = connect();
        Session session = session(connection, Mode.AUTO);
        MessageConsumer noLocal = session.createConsumer(topic, null, true);
        MessageConsumer plain = session.createConsumer(topic);
        send(session(connection, Mode.AUTO), topic, "local");
        fill(topic, "remote");
        expect(noLocal, "remote");
        expect(plain, "local", "remote");
    }

    @Test
    void noLocalAppliesToEveryBranchOfASelector() throws Exception {
        Session session = session();
        MessageConsumer subscriber = session.createConsumer(topic, "n = 1 OR n = 2", true);
        send(session, topic, message(session, "local 1", "n", 1), message(session, "local 2", "n", 2));
        send(session(), topic, message(session, "remote 3", "n", 3), message(session, "remote 1", "n", 1));
        expect(subscriber, "remote 1");
    }

    @Test
    void noLocalGetsItsOwnMessageWhenAnotherConnectionSendsItOn() throws Exception {
        Session session = session();
        MessageConsumer subscriber = session.createConsumer(topic, null, true);
        send(session, queue, "a");
        Session forwarder = session();
        send(forwarder, topic, expectOne(forwarder.createConsumer(queue), "a"));
        expect(subscriber, "a");
    }

    @Test
    void clientIdIsUniqueUntilItsConnectionCloses() throws Exception {
        expectErrors();
        Connection first = connect("clientID=" + name);
        assertThrows(InvalidClientIDException.class, () -> connect("clientID=" + name));
        assertThrows(InvalidClientIDException.class, () -> connectTo(Settings.SECOND_URL, "clientID=" + name));
        send(session(first, Mode.AUTO), queue, "a");
        first.close();
        expect(session("clientID=" + name).createConsumer(queue), "a");
    }
}
