package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.QueueRequestor;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.ArrayList;
import java.util.List;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQTempDestination;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class TemporaryDestinations extends Fixture {
    enum Kind {
        QUEUE,
        TOPIC;

        ActiveMQTempDestination create(Session session) throws JMSException {
            return (ActiveMQTempDestination)
                    (this == QUEUE ? session.createTemporaryQueue() : session.createTemporaryTopic());
        }
    }

    private Message request(Session session, String text, Destination replyTo) throws JMSException {
        Message request = session.createTextMessage(text);
        request.setJMSReplyTo(replyTo);
        send(session, queue, request);
        return request;
    }

    private void converse(Session session, Kind kind, int requests) throws JMSException {
        Destination replyTo = kind.create(session);
        MessageConsumer replies = session.createConsumer(replyTo);
        for (String text : numbers(0, requests)) {
            Message request = request(session, text, replyTo);
            Message reply = expectOne(replies, "re: " + text);
            assertEquals(request.getJMSMessageID(), reply.getJMSCorrelationID());
            assertEquals(replyTo, reply.getJMSDestination());
        }
    }

    /** The destination as another connection comes to know it: as the reply-to of a request. */
    private ActiveMQTempDestination passOn(Session owner, Destination temporary, ActiveMQSession other)
            throws Exception {
        request(owner, "request", temporary);
        MessageConsumer requests = other.createConsumer(queue);
        var known = (ActiveMQTempDestination) expectOne(requests, "request").getJMSReplyTo();
        requests.close();
        return known;
    }

    @ParameterizedTest
    @EnumSource
    void ownerSendsAndReceives(Kind kind) throws Exception {
        Session session = session();
        Destination temporary = kind.create(session);
        MessageConsumer consumer = session.createConsumer(temporary);
        send(session, temporary, "a", "b");
        expect(consumer, "a", "b");
    }

    @ParameterizedTest
    @EnumSource
    void anotherConnectionRepliesManyTimes(Kind kind) throws Exception {
        respond(session(), queue);
        converse(session(), kind, 10);
    }

    @ParameterizedTest
    @EnumSource
    void repliesCrossGateways(Kind kind) throws Exception {
        respond(session(connectTo(Settings.SECOND_URL), Mode.AUTO), queue);
        converse(session(), kind, 3);
    }

    @Test
    void repliesWorkWithoutAdvisories() throws Exception {
        respond(session("watchTopicAdvisories=false"), queue);
        converse(session("watchTopicAdvisories=false"), Kind.QUEUE, 3);
    }

    @Test
    void responderThatHasJustConnectedKnowsTheQueue() throws Exception {
        Session session = session();
        Destination replyTo = session.createTemporaryQueue();
        request(session, "a", replyTo);
        respond(session(), queue);
        expect(session.createConsumer(replyTo), "re: a");
    }

    @Test
    void queueRequestorWorks() throws Exception {
        respond(session(), queue);
        var requestor = new QueueRequestor(connect().createQueueSession(false, Session.AUTO_ACKNOWLEDGE), queue);
        assertEquals("re: a", text(requestor.request(session().createTextMessage("a"))));
    }

    @ParameterizedTest
    @EnumSource
    void namePassedByOtherMeansIsAdvised(Kind kind) throws Exception {
        ActiveMQSession earlier = session();
        Session owner = session();
        ActiveMQTempDestination temporary = kind.create(owner);
        MessageConsumer consumer = owner.createConsumer(temporary);
        for (ActiveMQSession sender : List.of(earlier, session())) {
            await("the advisory comes", () -> !sender.getConnection().isDeleted(temporary));
            send(sender, temporary, "a");
            expect(consumer, "a");
        }
    }

    @Test
    void queueOutlivesItsConsumersAndSession() throws Exception {
        Connection connection = connect();
        Session first = session(connection, Mode.AUTO);
        Destination temporary = first.createTemporaryQueue();
        send(first, temporary, "a", "b");
        expect(first.createConsumer(temporary), "a");
        first.close();
        expect(session(connection, Mode.AUTO).createConsumer(temporary), "b");
    }

    @Test
    void topicFansOutAndKeepsNothing() throws Exception {
        Session session = session();
        Destination temporary = session.createTemporaryTopic();
        send(session, temporary, "unheard");
        MessageConsumer first = session.createConsumer(temporary);
        MessageConsumer second = session.createConsumer(temporary);
        send(session, temporary, "a");
        expect(first, "a");
        expect(second, "a");
    }

    @Test
    void selectorsShareAQueue() throws Exception {
        Session session = session();
        Destination temporary = session.createTemporaryQueue();
        MessageConsumer odd = session.createConsumer(temporary, "n = 1");
        MessageConsumer even = session.createConsumer(temporary, "n = 2");
        for (int n : List.of(3, 2, 1)) {
            send(session, temporary, message(session, "" + n, "n", n));
        }
        expect(odd, "1");
        expect(even, "2");
        expect(session.createConsumer(temporary), "3");
    }

    @ParameterizedTest
    @EnumSource
    void onlyTheOwnerConsumes(Kind kind) throws Exception {
        Session owner = session();
        ActiveMQSession other = session();
        Destination known = passOn(owner, kind.create(owner), other);
        assertThrows(InvalidDestinationException.class, () -> other.createConsumer(known));
    }

    @ParameterizedTest
    @EnumSource
    void deletionIsAdvised(Kind kind) throws Exception {
        Session owner = session();
        ActiveMQSession other = session();
        ActiveMQTempDestination temporary = kind.create(owner);
        ActiveMQTempDestination known = passOn(owner, temporary, other);
        await("it is known", () -> !other.getConnection().isDeleted(known));
        temporary.delete();
        await("it is known to be deleted", () -> other.getConnection().isDeleted(known));
        assertThrows(JMSException.class, () -> send(other, known, "late"));
    }

    @Test
    void closingTheOwnerDeletesAllItsQueues() throws Exception {
        ActiveMQSession owner = session();
        ActiveMQSession other = session();
        List<ActiveMQTempDestination> known = new ArrayList<>();
        while (known.size() < 10) {
            known.add(passOn(owner, owner.createTemporaryQueue(), other));
        }
        await("all are known", () -> known.stream().noneMatch(other.getConnection()::isDeleted));
        disconnect(owner);
        await("all are forgotten", () -> known.stream().allMatch(other.getConnection()::isDeleted));
    }

    @Test
    void serverRefusesASendToADeletedQueue() throws Exception {
        Session owner = session();
        // Artemis makes any address anew for a sender, so there only the owner's gateway knows that it is gone.
        String url = TARGET == Target.ARTEMIS ? Settings.URL : Settings.SECOND_URL;
        ActiveMQSession other = session(connectTo(url, "watchTopicAdvisories=false"), Mode.AUTO);
        TemporaryQueue temporary = owner.createTemporaryQueue();
        Destination known = passOn(owner, temporary, other);
        temporary.delete();
        assertThrows(JMSException.class, () -> send(other, known, "late"));
        send(other, queue, "still usable");
        assertHolds(queue, "still usable");
    }
}
