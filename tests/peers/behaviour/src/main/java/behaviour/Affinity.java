package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Collectors;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;

/** Message groups and exclusive consumers. The gateway must have `single_active_consumer` on for "exclusive.>". */
class Affinity extends Fixture {
    private static final String RULE = "single_active_consumer";
    private final String ruled = "exclusive." + name;

    private record Heard(int consumer, String group, int sequence) {}

    private MessageConsumer exclusive(Session session, String queueName) throws JMSException {
        return session.createConsumer(new ActiveMQQueue(queueName + "?consumer.exclusive=true"));
    }

    private BlockingQueue<Heard> sendGroupsToTwoConsumers(Queue grouped) throws JMSException {
        BlockingQueue<Heard> heard = new LinkedBlockingQueue<>();
        for (int consumer : List.of(0, 1)) {
            listen(session().createConsumer(grouped), message -> heard.add(new Heard(
                    consumer, message.getStringProperty("JMSXGroupID"), message.getIntProperty("JMSXGroupSeq"))));
        }
        Session session = session();
        for (int sequence = 1; sequence <= 5; sequence++) {
            // An odd number of groups, so that taking turns would split each one.
            for (String group : List.of("x", "y", "z")) {
                send(session, grouped, message(session, "a", "JMSXGroupID", group, "JMSXGroupSeq", sequence));
            }
        }
        return heard;
    }

    private void assertGroupsStayTogether(Queue grouped) throws Exception {
        var groups = take(sendGroupsToTwoConsumers(grouped), 15).stream().collect(Collectors.groupingBy(Heard::group));
        assertEquals(Set.of("x", "y", "z"), groups.keySet());
        for (List<Heard> group : groups.values()) {
            assertEquals(1, group.stream().map(Heard::consumer).distinct().count(), "consumers of " + group);
            assertEquals(List.of(1, 2, 3, 4, 5), group.stream().map(Heard::sequence).toList());
        }
    }

    private void assertExclusive(String queueName) throws Exception {
        ActiveMQSession owner = session("prefetchPolicy.all=2");
        MessageConsumer first = exclusive(owner, queueName);
        MessageConsumer standby = exclusive(session(), queueName);
        fill(new ActiveMQQueue(queueName), numbers(0, 10));
        expectNothing(standby);
        expect(first, numbers(0, 6));
        disconnect(owner);
        expect(standby, numbers(6, 10));
    }

    @Test
    void groupsStayTogetherUnderTheRule() throws Exception {
        assertGroupsStayTogether(new ActiveMQQueue(ruled));
    }

    @Test
    void groupsNeedTheRuleOnlyOnRabbitMQ() throws Exception {
        if (TARGET == Target.RABBITMQ) {
            assertRefused(RULE, () -> sendGroupsToTwoConsumers(queue));
        } else {
            assertGroupsStayTogether(queue);
        }
    }

    @Test
    void groupMovesWhenItsConsumerLeaves() throws Exception {
        Queue grouped = new ActiveMQQueue(ruled);
        Session session = session();
        ActiveMQSession owner = session();
        MessageConsumer first = owner.createConsumer(grouped);
        send(session, grouped, message(session, "a", "JMSXGroupID", "g"));
        expect(first, "a");
        MessageConsumer second = session.createConsumer(grouped);
        disconnect(owner);
        send(session, grouped, message(session, "b", "JMSXGroupID", "g", "JMSXGroupSeq", -1));
        assertEquals(-1, expectOne(second, "b").getIntProperty("JMSXGroupSeq"));
    }

    @Test
    void exclusiveConsumerGetsEverythingUnderTheRule() throws Exception {
        assertExclusive(ruled);
    }

    @Test
    void exclusiveConsumerNeedsTheRuleUnlessOnActiveMQ() throws Exception {
        if (!TARGET.endsInActiveMQ()) {
            assertRefused(RULE, () -> exclusive(session(), name));
        } else {
            assertExclusive(name);
        }
    }
}
