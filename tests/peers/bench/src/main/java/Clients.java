import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * Stock ActiveMQ and Qpid JMS clients, chosen by URL. Each line of input is a verb with KEY=VALUE words, and is
 * answered by one line: "ok" with any figures, or "error" with the cause.
 */
public final class Clients {
    private static final List<Connection> open = new ArrayList<>();

    static Connection connect(String url) throws JMSException {
        Connection connection = url.startsWith("amqp")
                ? new JmsConnectionFactory(url).createConnection()
                : new ActiveMQConnectionFactory(url).createConnection();
        open.add(connection);
        connection.start();
        return connection;
    }

    private static void closeAll() {
        for (Connection connection : open) {
            try {
                connection.close();
            } catch (JMSException e) {
                // A bridge's peers are gone by the time that it is told to stop.
            }
        }
        open.clear();
    }

    private static void record(Map<String, String> words) throws JMSException {
        Session session = connect(words.get("url")).createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(session.createQueue(words.get("queue")));
        for (Sample sample : Sample.generate(words)) {
            producer.send(sample.toMessage(session));
        }
    }

    /** The cheapest bridge that JMS allows: each client copies the other's message when it is asked to send it. */
    private static void bridge(Map<String, String> words) throws JMSException {
        Session to = connect(words.get("to")).createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = to.createProducer(to.createQueue(words.get("queue")));
        Session from = connect(words.get("from")).createSession(false, Session.DUPS_OK_ACKNOWLEDGE);
        from.createConsumer(from.createQueue(words.get("queue"))).setMessageListener(message -> {
            try {
                producer.send(message);
            } catch (JMSException e) {
                throw new IllegalStateException(e);
            }
        });
    }

    private static String obey(String verb, Map<String, String> words) throws Exception {
        switch (verb) {
            case "record" -> record(words);
            case "bridge" -> bridge(words);
            case "close" -> { }
            default -> {
                return new Scenario(words).run(verb);
            }
        }
        return "";
    }

    public static void main(String[] ignored) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] parts = line.split(" ");
            Map<String, String> words = new HashMap<>();
            for (int i = 1; i < parts.length; i++) {
                String[] pair = parts[i].split("=", 2);
                words.put(pair[0], pair[1]);
            }
            String answer;
            try {
                answer = "ok " + obey(parts[0], words);
            } catch (Exception e) {
                answer = "error " + e.toString().replace('\n', ' ');
            }
            if (!parts[0].equals("bridge")) {
                closeAll();
            }
            System.out.println(answer);
        }
        System.exit(0);
    }
}
