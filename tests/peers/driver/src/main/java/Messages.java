import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** Builds and describes whole messages in one request, and gives listeners a form that can be polled. */
public final class Messages {
    public static Message build(Session session, String kind, Object body, Map<String, Object> properties)
            throws JMSException {
        Message message = withBody(session, kind, body);
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        return message;
    }

    private static Message withBody(Session session, String kind, Object body) throws JMSException {
        switch (kind) {
            case "Message":
                return session.createMessage();
            case "TextMessage":
                return body == null ? session.createTextMessage() : session.createTextMessage((String) body);
            case "ObjectMessage":
                return body == null ? session.createObjectMessage() : session.createObjectMessage((Serializable) body);
            case "BytesMessage":
                BytesMessage bytes = session.createBytesMessage();
                if (body != null) {
                    bytes.writeBytes((byte[]) body);
                }
                return bytes;
            case "MapMessage":
                MapMessage map = session.createMapMessage();
                for (Map.Entry<?, ?> entry : ((Map<?, ?>) body).entrySet()) {
                    map.setObject((String) entry.getKey(), entry.getValue());
                }
                return map;
            case "StreamMessage":
                StreamMessage stream = session.createStreamMessage();
                for (Object item : (List<?>) body) {
                    stream.writeObject(item);
                }
                return stream;
            default:
                throw new IllegalArgumentException("no such message class: " + kind);
        }
    }

    /** Sends texts "0", "1" ... padded with spaces to `size` characters. */
    public static void sendNumbered(Session session, MessageProducer producer, int count, int size)
            throws JMSException {
        for (int i = 0; i < count; i++) {
            String number = Integer.toString(i);
            producer.send(session.createTextMessage(number + " ".repeat(Math.max(0, size - number.length()))));
        }
    }

    /** Receives up to `count` of what sendNumbered sent, and tells how many came in order with no gap. */
    public static int countNumbered(MessageConsumer consumer, int count) throws JMSException {
        int next = 0;
        while (next < count && consumer.receive(15_000) instanceof TextMessage text
                && text.getText().trim().equals(Integer.toString(next))) {
            next++;
        }
        return next;
    }

    public static int countBrowsed(QueueBrowser browser) throws JMSException {
        int count = 0;
        for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements(); ) {
            count += messages.nextElement() == null ? 0 : 1;
        }
        return count;
    }

    /** A message of zeros, too large to cross as JSON. */
    public static Message zeros(Session session, int size) throws JMSException {
        return withBody(session, "BytesMessage", new byte[size]);
    }

    public static Map<String, Object> describe(Message message) throws JMSException {
        Map<String, Object> fields = new LinkedHashMap<>();
        describeBody(message, fields);
        Map<String, Object> properties = new LinkedHashMap<>();
        for (String name : names(message.getPropertyNames())) {
            properties.put(name, message.getObjectProperty(name));
        }
        fields.put("properties", properties);
        fields.put("message_id", message.getJMSMessageID());
        fields.put("correlation_id", message.getJMSCorrelationID());
        fields.put("destination", name(message.getJMSDestination()));
        fields.put("reply_to", name(message.getJMSReplyTo()));
        fields.put("type", message.getJMSType());
        fields.put("persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT);
        fields.put("priority", message.getJMSPriority());
        fields.put("timestamp", message.getJMSTimestamp());
        fields.put("expiration", message.getJMSExpiration());
        fields.put("redelivered", message.getJMSRedelivered());
        fields.put("delivery_count", message.getObjectProperty("JMSXDeliveryCount"));
        fields.put("group_id", message.getObjectProperty("JMSXGroupID"));
        fields.put("group_seq", message.getObjectProperty("JMSXGroupSeq"));
        fields.put("user_id", message.getObjectProperty("JMSXUserID"));
        return fields;
    }

    private static void describeBody(Message message, Map<String, Object> fields) throws JMSException {
        String kind = "Message";
        Object body = null;
        if (message instanceof TextMessage text) {
            kind = "TextMessage";
            body = text.getText();
        } else if (message instanceof ObjectMessage object) {
            kind = "ObjectMessage";
            body = object.getObject();
        } else if (message instanceof BytesMessage bytes) {
            kind = "BytesMessage";
            byte[] content = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(content);
            bytes.reset();
            body = content;
        } else if (message instanceof MapMessage map) {
            kind = "MapMessage";
            Map<String, Object> entries = new LinkedHashMap<>();
            for (String name : names(map.getMapNames())) {
                entries.put(name, map.getObject(name));
            }
            body = entries;
        } else if (message instanceof StreamMessage stream) {
            kind = "StreamMessage";
            body = items(stream);
        }
        fields.put("kind", kind);
        fields.put("body", body);
    }

    private static List<Object> items(StreamMessage stream) throws JMSException {
        List<Object> items = new ArrayList<>();
        try {
            while (true) {
                items.add(stream.readObject());
            }
        } catch (MessageEOFException end) {
            stream.reset();
            return items;
        }
    }

    private static List<String> names(Enumeration<?> names) {
        return Collections.list(names).stream().map(Object::toString).toList();
    }

    public static String name(Destination destination) throws JMSException {
        if (destination instanceof Queue queue) {
            return (queue instanceof TemporaryQueue ? "temp-queue://" : "queue://") + queue.getQueueName();
        }
        if (destination instanceof Topic topic) {
            return (topic instanceof TemporaryTopic ? "temp-topic://" : "topic://") + topic.getTopicName();
        }
        return null;
    }

    public static BlockingQueue<Object> listen(MessageConsumer consumer) throws JMSException {
        BlockingQueue<Object> messages = new LinkedBlockingQueue<>();
        consumer.setMessageListener(messages::add);
        return messages;
    }

    public static BlockingQueue<Object> listenForErrors(Connection connection) throws JMSException {
        BlockingQueue<Object> errors = new LinkedBlockingQueue<>();
        connection.setExceptionListener(errors::add);
        return errors;
    }

    public static Object poll(BlockingQueue<Object> queue, long milliseconds) throws InterruptedException {
        return queue.poll(milliseconds, TimeUnit.MILLISECONDS);
    }
}
