package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;

class DurableSubscriptions extends Fixture {
    private static final String SUBSCRIPTION = "orders";

    private ActiveMQSession login(Mode mode) throws JMSException {
        return session(mode, "clientID=" + name);
    }

    private void subscribeAndLeave(String selector) throws JMSException {
        ActiveMQSession session = login(Mode.AUTO);
        session.createDurableSubscriber(topic, SUBSCRIPTION, selector, false);
        disconnect(session);
    }

    private void publish(String... colours) throws JMSException {
        Session session = session();
        for (String colour : colours) {
            send(session, topic, message(session, colour, "colour", colour));
        }
    }

    @Test
    void keepsMessagesWhileOffline() throws Exception {
        subscribeAndLeave(null);
        fill(topic, "a", "b");
        MessageConsumer subscriber = login(Mode.AUTO).createDurableSubscriber(topic, SUBSCRIPTION);
        Message first = expect(subscriber, "a", "b").get(0);
        assertDelivery(1, first);
        assertEquals(topic, first.getJMSDestination());
    }

    @Test
    void survivesClosingTheSubscriber() throws Exception {
        Session session = login(Mode.AUTO);
        session.createDurableSubscriber(topic, SUBSCRIPTION).close();
        send(session, topic, "a");
        expect(session.createDurableSubscriber(topic, SUBSCRIPTION), "a");
    }

    @Test
    void resumesThroughAnotherGateway() throws Exception {
        subscribeAndLeave(null);
        fill(topic, "a");
        Session session = session(connectTo(Settings.SECOND_URL, "clientID=" + name), Mode.AUTO);
        expect(session.createDurableSubscriber(topic, SUBSCRIPTION), "a");
    }

    @Test
    void redeliversOnlyWhatWasNotAcknowledged() throws Exception {
        ActiveMQSession session = login(Mode.CLIENT);
        MessageConsumer subscriber = session.createDurableSubscriber(topic, SUBSCRIPTION);
        fill(topic, "a", "b");
        expectOne(subscriber, "a").acknowledge();
        expect(subscriber, "b");
        disconnect(session);
        assertDelivery(2, expectOne(login(Mode.AUTO).createDurableSubscriber(topic, SUBSCRIPTION), "b"));
    }

    @Test
    void sameSelectorKeepsTheBacklog() throws Exception {
        subscribeAndLeave("colour = 'red'");
        publish("blue", "red");
        MessageConsumer subscriber =
                login(Mode.AUTO).createDurableSubscriber(topic, SUBSCRIPTION, "colour = 'red'", false);
        expect(subscriber, "red");
        expectNothing(subscriber);
    }

    @Test
    void changedSelectorStartsAfresh() throws Exception {
        subscribeAndLeave("colour = 'red'");
        publish("red", "blue");
        MessageConsumer subscriber =
                login(Mode.AUTO).createDurableSubscriber(topic, SUBSCRIPTION, "colour <> 'white'", false);
        publish("white", "green");
        expect(subscriber, "green");
    }

    @Test
    void changedTopicStartsAfresh() throws Exception {
        subscribeAndLeave(null);
        fill(topic, "backlog");
        Topic other = new ActiveMQTopic(unique());
        MessageConsumer subscriber = login(Mode.AUTO).createDurableSubscriber(other, SUBSCRIPTION);
        fill(topic, "old topic");
        fill(other, "new topic");
        expect(subscriber, "new topic");
    }

    @Test
    void nameBelongsToItsClientId() throws Exception {
        subscribeAndLeave(null);
        fill(topic, "a");
        MessageConsumer stranger = session("clientID=" + unique()).createDurableSubscriber(topic, SUBSCRIPTION);
        fill(topic, "b");
        expect(stranger, "b");
        expect(login(Mode.AUTO).createDurableSubscriber(topic, SUBSCRIPTION), "a", "b");
    }

    @Test
    void dotsDoNotConfuseClientIdAndName() throws Exception {
        MessageConsumer first = session("clientID=" + name + ".a").createDurableSubscriber(topic, "b c/d");
        MessageConsumer second = session("clientID=" + name).createDurableSubscriber(topic, "a.b c/d");
        fill(topic, "a", "b");
        expect(first, "a", "b");
        expect(second, "a", "b");
    }

    @Test
    void takesWildcards() throws Exception {
        Topic all = new ActiveMQTopic(name + ".>");
        Session session = login(Mode.AUTO);
        session.createDurableSubscriber(all, SUBSCRIPTION).close();
        send(session, new ActiveMQTopic(name + ".eu.fx"), "a");
        expect(session.createDurableSubscriber(all, SUBSCRIPTION), "a");
    }

    @Test
    void takesNoLocal() throws Exception {
        Session session = login(Mode.AUTO);
        MessageConsumer subscriber = session.createDurableSubscriber(topic, SUBSCRIPTION, null, true);
        send(session, topic, "local");
        fill(topic, "remote");
        expect(subscriber, "remote");
    }

    @Test
    void secondActiveSubscriberIsRefused() throws Exception {
        ActiveMQSession session = login(Mode.AUTO);
        MessageConsumer first = session.createDurableSubscriber(topic, SUBSCRIPTION);
        Session second = session(session.getConnection(), Mode.AUTO);
        assertThrows(JMSException.class, () -> second.createDurableSubscriber(topic, SUBSCRIPTION));
        fill(topic, "a");
        expect(first, "a");
    }

    @Test
    void unsubscribeDiscardsTheBacklog() throws Exception {
        subscribeAndLeave(null);
        fill(topic, "backlog");
        Session session = login(Mode.AUTO);
        session.unsubscribe(SUBSCRIPTION);
        fill(topic, "unheard");
        MessageConsumer subscriber = session.createDurableSubscriber(topic, SUBSCRIPTION);
        fill(topic, "new");
        expect(subscriber, "new");
    }

    @Test
    void unsubscribeOfAnUnknownNameIsRefused() throws Exception {
        Session session = login(Mode.AUTO);
        assertThrows(InvalidDestinationException.class, () -> session.unsubscribe(SUBSCRIPTION));
        session.createDurableSubscriber(topic, SUBSCRIPTION).close();
        session.unsubscribe(SUBSCRIPTION);
        assertThrows(InvalidDestinationException.class, () -> session.unsubscribe(SUBSCRIPTION));
    }

    @Test
    void unsubscribeOfAnActiveSubscriberIsRefused() throws Exception {
        Session session = login(Mode.AUTO);
        MessageConsumer subscriber = session.createDurableSubscriber(topic, SUBSCRIPTION);
        assertThrows(JMSException.class, () -> session.unsubscribe(SUBSCRIPTION));
        fill(topic, "a");
        expect(subscriber, "a");
    }
}
