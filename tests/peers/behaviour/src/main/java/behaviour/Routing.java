package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.List;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Destinations that stand for several others: composites, virtual topics and queue wildcards. */
class Routing extends Fixture {
    private final Queue other = new ActiveMQQueue(name + "-other");
    private final Queue both = new ActiveMQQueue(name + "," + name + "-other");
    private final Topic virtualTopic = new ActiveMQTopic("VirtualTopic." + name);

    private Queue virtualQueue(String consumer) {
        return new ActiveMQQueue("Consumer." + consumer + ".VirtualTopic." + name);
    }

    @Test
    void compositeSendReachesEveryQueue() throws Exception {
        fill(both, "a", "b");
        assertHolds(queue, "a", "b");
        assertHolds(other, "a", "b");
    }

    @Test
    void compositeSendMixesQueuesAndTopics() throws Exception {
        MessageConsumer subscriber = session().createConsumer(topic);
        fill(new ActiveMQQueue(name + "-other,topic://" + name), "a");
        expect(subscriber, "a");
        assertHolds(other, "a");
    }

    @Test
    void oneDeduplicationIdReachesEveryPart() throws Exception {
        Session session = session();
        send(session, both, message(session, "a", "MessageDeduplicationId", name));
        assertHolds(queue, "a");
        assertHolds(other, "a");
    }

    @ParameterizedTest
    @EnumSource(names = {"AUTO", "CLIENT", "TRANSACTED"})
    void compositeConsumerReadsEveryQueue(Mode mode) throws Exception {
        fill(queue, name, name);
        fill(other, name + "-other", name + "-other");
        ActiveMQSession session = session(mode, "prefetchPolicy.all=2");
        MessageConsumer consumer = session.createConsumer(both);
        List<Message> messages = new ArrayList<>();
        while (messages.size() < 4) {
            Message message = receive(consumer);
            assertEquals(new ActiveMQQueue(text(message)), message.getJMSDestination());
            messages.add(message);
        }
        mode.settle(session, messages);
        disconnect(session);
        assertHolds(queue);
        assertHolds(other);
    }

    @Test
    void compositeConsumerReadsEveryTopic() throws Exception {
        MessageConsumer subscriber = session().createConsumer(new ActiveMQTopic(name + "," + name + "-other"));
        fill(topic, "a");
        fill(new ActiveMQTopic(name + "-other"), "b");
        expectInAnyOrder(subscriber, "a", "b");
        expectNothing(subscriber);
    }

    @Test
    void virtualTopicIsCopiedToEachConsumerQueue() throws Exception {
        Session session = session();
        List<MessageConsumer> consumers = List.of(
                session.createConsumer(virtualQueue("A")),
                session.createConsumer(virtualQueue("B")),
                session.createConsumer(virtualTopic));
        fill(virtualTopic, "a", "b");
        for (MessageConsumer consumer : consumers) {
            expect(consumer, "a", "b");
        }
        expectNothing(consumers.get(0));
    }

    @Test
    void virtualTopicQueueFillsWhileOffline() throws Exception {
        ActiveMQSession session = session();
        session.createConsumer(virtualQueue("A"));
        disconnect(session);
        fill(virtualTopic, "a", "b");
        expect(session().createConsumer(virtualQueue("A")), "a", "b");
    }

    @Test
    void consumersShareAVirtualTopicQueue() throws Exception {
        MessageConsumer first = session("prefetchPolicy.all=0").createConsumer(virtualQueue("A"));
        MessageConsumer second = session("prefetchPolicy.all=0").createConsumer(virtualQueue("A"));
        fill(virtualTopic, "a", "b");
        expect(first, "a");
        expect(second, "b");
        expectNothing(first);
    }

    @Test
    void queueWildcardNeedsActiveMQ() throws Exception {
        Queue wildcard = new ActiveMQQueue(name + ".*");
        fill(new ActiveMQQueue(name + ".a"), "a");
        fill(new ActiveMQQueue(name + ".b"), "b");
        if (TARGET.endsInActiveMQ()) {
            expectInAnyOrder(session().createConsumer(wildcard), "a", "b");
        } else {
            assertRefused("wildcard", () -> session().createConsumer(wildcard));
        }
    }
}
