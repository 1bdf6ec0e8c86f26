package behaviour;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.camel.CamelContext;
import org.apache.camel.ConsumerTemplate;
import org.apache.camel.ProducerTemplate;
import org.apache.camel.builder.LambdaRouteBuilder;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.jms.JmsComponent;
import org.apache.camel.impl.DefaultCamelContext;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;

/** Camel's JMS component, on the connection pool that Spring Boot uses. */
class Camel extends Fixture {
    private final Queue output = new ActiveMQQueue(name + "-out");

    private CamelContext camel(LambdaRouteBuilder routes) throws Exception {
        JmsPoolConnectionFactory pool = new JmsPoolConnectionFactory();
        pool.setConnectionFactory(factory(Settings.URL));
        closeLater(pool::stop);
        JmsComponent jms = JmsComponent.jmsComponent(pool);
        jms.getConfiguration().setReceiveTimeout(100);
        jms.getConfiguration().setRequestTimeout(PATIENCE_MS);
        jms.getConfiguration().setExceptionListener(errors::add);
        CamelContext context = new DefaultCamelContext();
        context.addComponent("jms", jms);
        RouteBuilder.addRoutes(context, routes);
        closeLater(context);
        context.start();
        return context;
    }

    private CamelContext camel() throws Exception {
        return camel(none -> {});
    }

    /** A shared reply queue is read with a selector that Camel changes for every request. */
    @ParameterizedTest
    @ValueSource(strings = {
        "replyToType=Temporary",
        "replyToType=Exclusive&replyTo=REPLIES-CLIENT",
        "replyToType=Shared&replyTo=REPLIES",
        "replyToType=Shared&replyTo=REPLIES&replyToDestinationSelectorName=asker"
    })
    void twoApplicationsGetTheirOwnReplies(String options) throws Exception {
        camel(routes -> routes.from("jms:" + name + "?concurrentConsumers=2").transform().simple("re: ${body}"));
        List<Action> askers = new ArrayList<>();
        for (String client : List.of("a", "b")) {
            ProducerTemplate template = camel().createProducerTemplate();
            String uri = "jms:" + name + "?" + options.replace("REPLIES", name + "-re").replace("CLIENT", client);
            askers.add(() -> {
                for (String text : numbers(0, 5)) {
                    assertEquals("re: " + client + text, template.requestBody(uri, client + text));
                }
            });
        }
        concurrently(askers);
    }

    @Test
    void aReplyIsFoundByTheRequestsMessageId() throws Exception {
        respond(session(), queue);
        ProducerTemplate template = camel().createProducerTemplate();
        assertEquals("re: a", template.requestBody("jms:" + name + "?useMessageIDAsCorrelationID=true", "a"));
    }

    @Test
    void aTransactedSplitterKeepsEveryPartOfAMessageWithADeduplicationId() throws Exception {
        Set<String> tried = ConcurrentHashMap.newKeySet();
        camel(routes -> routes.from("jms:" + name + "?transacted=true&cacheLevelName=CACHE_CONSUMER")
                .split(routes.body().tokenize(","))
                .stopOnException()
                .to("jms:" + output.getQueueName())
                .process(part -> {
                    if (part.getIn().getBody().equals("b") && tried.add("b")) {
                        throw new IllegalArgumentException("the first attempt fails");
                    }
                }));
        Session session = session();
        send(session, queue, message(session, "a,b,c", "MessageDeduplicationId", "order-1"));
        MessageConsumer parts = session.createConsumer(output);
        expect(parts, "a", "b", "c");
        expectNothing(parts);
    }

    @Test
    void aRouteForwardsHeadersAndBodies() throws Exception {
        CamelContext context = camel(routes ->
                routes.from("jms:" + name).to("jms:" + output.getQueueName() + "?preserveMessageQos=true"));
        Map<String, Object> headers = Map.of("trace.id", "ä", "Content-Type", "text/plain", "n", 7L, "JMSPriority", 7);
        ProducerTemplate producer = context.createProducerTemplate();
        ConsumerTemplate consumer = context.createConsumerTemplate();
        String in = "jms:" + name + "?preserveMessageQos=true", out = "jms:" + output.getQueueName();

        producer.sendBodyAndHeaders(in, Map.of("count", 7), headers);
        org.apache.camel.Message got = consumer.receive(out, PATIENCE_MS).getIn();
        assertEquals(Map.of("count", 7), got.getBody());
        headers.forEach((key, value) -> assertEquals(value, got.getHeader(key), key));
        producer.sendBody(in, new byte[] {1, 2});
        assertArrayEquals(new byte[] {1, 2}, consumer.receiveBody(out, PATIENCE_MS, byte[].class));
    }
}
