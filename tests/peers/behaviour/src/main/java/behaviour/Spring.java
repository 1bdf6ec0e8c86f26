package behaviour;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.TextMessage;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.connection.JmsTransactionManager;
import org.springframework.jms.connection.SingleConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;

class Spring extends Fixture {
    private final ConnectionFactory plain = factory(Settings.URL, "redeliveryPolicy.maximumRedeliveries=2");

    private static JmsTemplate template(ConnectionFactory factory) {
        JmsTemplate template = new JmsTemplate(factory);
        template.setReceiveTimeout(PATIENCE_MS);
        return template;
    }

    private ConnectionFactory caching() {
        CachingConnectionFactory factory = new CachingConnectionFactory(plain);
        closeLater(factory::destroy);
        return factory;
    }

    private DefaultMessageListenerContainer container(Object listener) {
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setConnectionFactory(plain);
        container.setDestinationName(name);
        container.setMessageListener(listener);
        container.setSessionTransacted(true);
        container.setReceiveTimeout(100);
        container.setExceptionListener(errors::add);
        closeLater(() -> stop(container));
        return container;
    }

    private static void start(DefaultMessageListenerContainer container) {
        container.afterPropertiesSet();
        container.start();
    }

    /** Shutting down at once would interrupt the container's threads inside the client. */
    private static void stop(DefaultMessageListenerContainer container) throws InterruptedException {
        Semaphore stopped = new Semaphore(0);
        container.stop(stopped::release);
        stopped.acquire();
        container.shutdown();
    }

    @Test
    void templateConvertsTextMapsAndBytes() {
        JmsTemplate template = template(plain);
        template.convertAndSend(name, "ä ö");
        template.convertAndSend(name, Map.of("count", 7));
        template.convertAndSend(name, new byte[] {1, 2});
        assertEquals("ä ö", template.receiveAndConvert(name));
        assertEquals(Map.of("count", 7), template.receiveAndConvert(name));
        assertArrayEquals(new byte[] {1, 2}, (byte[]) template.receiveAndConvert(name));
    }

    @Test
    void templateSelectsAndBrowses() throws Exception {
        JmsTemplate template = template(caching());
        template.send(name, session -> message(session, "a", "n", 1));
        template.send(name, session -> message(session, "b", "n", 2));
        int waiting = template.browse(name, (session, browser) -> {
            Enumeration<?> messages = browser.getEnumeration();
            return Collections.list(messages).size();
        });
        assertEquals(2, waiting);
        assertEquals("b", template.receiveSelectedAndConvert(name, "n = 2"));
        assertEquals("a", template.receiveAndConvert(name));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void sendAndReceiveGetsTheContainersReply(boolean cached) throws Exception {
        SessionAwareMessageListener<TextMessage> responder =
                (request, session) -> send(session, request.getJMSReplyTo(), "re: " + request.getText());
        start(container(responder));
        JmsTemplate template = template(cached ? caching() : plain);
        for (String text : numbers(0, 3)) {
            assertEquals("re: " + text, text(template.sendAndReceive(name, session -> message(session, text))));
        }
    }

    @Test
    void transactedContainerRetriesAndForwardsEachMessageOnce() throws Exception {
        Queue output = new ActiveMQQueue(name + "-out");
        Set<String> tried = ConcurrentHashMap.newKeySet();
        SessionAwareMessageListener<TextMessage> forwarder = (message, session) -> {
            send(session, output, message.getText());
            if (tried.add(message.getText()) && message.getText().endsWith("3")) {
                throw new IllegalArgumentException("the first attempt fails");
            }
        };
        DefaultMessageListenerContainer container = container(forwarder);
        container.setConcurrentConsumers(3);
        start(container);
        fill(queue, numbers(0, 20));
        MessageConsumer forwarded = session().createConsumer(output);
        expectInAnyOrder(forwarded, numbers(0, 20));
        stop(container);
        expectNothing(forwarded);
        assertHolds(queue);
    }

    @Test
    void containerWithATransactionManagerOpensAConsumerPerMessage() throws Exception {
        fill(queue, numbers(0, 10));
        BlockingQueue<String> heard = new LinkedBlockingQueue<>();
        SessionAwareMessageListener<TextMessage> listener = (message, session) -> heard.add(message.getText());
        DefaultMessageListenerContainer container = container(listener);
        SingleConnectionFactory single = new SingleConnectionFactory(plain);
        closeLater(single::destroy);
        container.setConnectionFactory(single);
        container.setTransactionManager(new JmsTransactionManager(single));
        start(container);
        assertEquals(List.of(numbers(0, 10)), take(heard, 10));
        stop(container);
        single.destroy();
        assertHolds(queue);
    }
}
