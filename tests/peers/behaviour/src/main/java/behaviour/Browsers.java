package behaviour;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import org.apache.activemq.ActiveMQSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class Browsers extends Fixture {
    static List<String> browse(Session session, Queue browsed, String selector) throws JMSException {
        QueueBrowser browser = session.createBrowser(browsed, selector);
        List<String> texts = new ArrayList<>();
        for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements(); ) {
            // The client may promise another element and then find that the browse has ended.
            if (messages.nextElement() instanceof Message message) {
                texts.add(text(message));
            }
        }
        browser.close();
        return texts;
    }

    @Test
    void emptyQueueEnds() throws Exception {
        assertEquals(List.of(), browse(session(), queue, null));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 3, 500})
    void showsEverythingInOrderAndConsumesNothing(int prefetch) throws Exception {
        fill(queue, numbers(0, 20));
        Session session = session("prefetchPolicy.queueBrowserPrefetch=" + prefetch);
        assertEquals(List.of(numbers(0, 20)), browse(session, queue, null));
        assertEquals(List.of(numbers(0, 20)), browse(session, queue, null));
        assertDelivery(TARGET.countsDeliveries() ? 1 : 2, assertHolds(queue, numbers(0, 20)).get(0));
    }

    @Test
    void manyBrowsesDestroyNothing() throws Exception {
        fill(queue, "a", "b");
        Session session = session();
        for (int i = 0; i < 25; i++) {
            assertEquals(List.of("a", "b"), browse(session, queue, null));
        }
        assertHolds(queue, "a", "b");
    }

    @Test
    void abandonedBrowseLeavesEverything() throws Exception {
        fill(queue, numbers(0, 10));
        ActiveMQSession session = session("prefetchPolicy.queueBrowserPrefetch=2");
        assertEquals("0", text((Message) session.createBrowser(queue).getEnumeration().nextElement()));
        disconnect(session);
        assertHolds(queue, numbers(0, 10));
    }

    @Test
    void commitDoesNotConsumeWhatWasBrowsed() throws Exception {
        fill(queue, "a", "b");
        ActiveMQSession session = session(Mode.TRANSACTED);
        assertEquals(List.of("a", "b"), browse(session, queue, null));
        session.commit();
        disconnect(session);
        assertHolds(queue, "a", "b");
    }

    @Test
    void temporaryQueueCanBeBrowsed() throws Exception {
        Session session = session();
        Queue temporary = session.createTemporaryQueue();
        send(session, temporary, "a", "b");
        assertEquals(List.of("a", "b"), browse(session, temporary, null));
        expect(session.createConsumer(temporary), "a", "b");
    }
}
