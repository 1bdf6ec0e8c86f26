import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.selector.filter.Filterable;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.filter.MessageEvaluationContext;

/**
 * Records what the brokers' own evaluators make of selectors, and fails if one of them refuses a filter that the gateway
 * wrote or reads it otherwise than its selector. With activemq-client and artemis-selector on the class path:
 *
 * <pre>test_selector_random 300 | java BrokerAnswers.java > broker_answers.txt</pre>
 *
 * A line holds ActiveMQ's and Artemis's answers, a bit for each message of test_random.c, the selector and its filter.
 */
public class BrokerAnswers {
    static final Object[] VALUES = {
        null, (byte) 2, (short) 2, 2, 2L, 2f, 2d, -7, Integer.MAX_VALUE, 0.1f, Double.NaN, true, false, "ab", "a'%\uD83D\uDE42", "2",
    };

    static Map<String, Object> properties(int k) {
        Map<String, Object> properties = new HashMap<>();
        properties.put("a", VALUES[k % 16]);
        properties.put("b", VALUES[(k * 5 + k / 16 * 3) % 16]);
        properties.put("c", VALUES[(k * 7 + k / 16 + 2) % 16]);
        return properties;
    }

    interface Evaluator {
        boolean matches(Map<String, Object> properties) throws Exception;
    }

    static long answers(Evaluator evaluator) throws Exception {
        long bits = 0;
        for (int k = 0; k < 64; k++) {
            try {
                bits |= evaluator.matches(properties(k)) ? 1L << k : 0;
            } catch (RuntimeException unlikeTypes) {
                // The brokers pass no message for which the selector throws.
            }
        }
        return bits;
    }

    static long onActiveMq(String selector) throws Exception {
        var parsed = org.apache.activemq.selector.SelectorParser.parse(selector);
        return answers(properties -> {
            var message = new ActiveMQMessage();
            for (var entry : properties.entrySet()) message.setProperty(entry.getKey(), entry.getValue());
            var context = new MessageEvaluationContext();
            context.setMessageReference(message);
            return parsed.matches(context);
        });
    }

    static long onArtemis(String selector) throws Exception {
        var parsed = org.apache.activemq.artemis.selector.impl.SelectorParser.parse(selector);
        return answers(properties -> parsed.matches(new Filterable() {
            public <T> T getBodyAs(Class<T> type) { return null; }
            public Object getProperty(SimpleString name) { return properties.get(name.toString()); }
            public Object getLocalConnectionId() { return null; }
        }));
    }

    public static void main(String[] arguments) throws Exception {
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        for (String line; (line = in.readLine()) != null; ) {
            String[] texts = line.split("\t");
            long activeMq = onActiveMq(texts[0]), artemis = onArtemis(texts[0]);
            if (activeMq != onActiveMq(texts[1]) || artemis != onArtemis(texts[1])) throw new AssertionError(line);
            out.printf("%016x %016x\t%s%n", activeMq, artemis, line);
        }
    }
}
