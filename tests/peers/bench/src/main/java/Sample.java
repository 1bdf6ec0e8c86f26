import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** One of a seeded set of messages whose sizes, names and values all differ. Both client libraries get the same set. */
record Sample(String kind, Object body, Map<String, Object> properties, String correlationId) {
    /** The load tool writes each message's number over the zeros. */
    private static final String STAMP = "zQ9s000000000000";
    private static final int[] LATIN = "abcdefghijklmnopqrstuvwxyz".codePoints().toArray();
    private static final int[] PROSE = "etaoinshrdlucmfwypvbgkjqxz    ,.:{}0123456789".codePoints().toArray();
    private static final int[] WORLD = "etaoinshr   éüñßøджяλπ日本語한글€😀".codePoints().toArray();

    /** Words: seed, samples, kind, size and properties; "named" lists further properties. */
    static List<Sample> generate(Map<String, String> words) {
        Random random = new Random(Long.parseLong(words.get("seed")));
        int size = Integer.parseInt(words.get("size"));
        int count = Integer.parseInt(words.get("samples"));
        String kind = words.get("kind");
        List<Sample> samples = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            Map<String, Object> properties = new LinkedHashMap<>();
            while (properties.size() < Integer.parseInt(words.get("properties"))) {
                properties.put(name(random), value(random));
            }
            for (String name : words.get("named").split(",")) {
                if (!name.isEmpty()) {
                    properties.put(name, name.endsWith("DeduplicationId") ? STAMP + "-order" : "erp");
                }
            }
            int varied = count == 1 ? size : size * 3 / 4 + random.nextInt(size / 2 + 1);
            samples.add(new Sample(kind, body(random, kind, varied), properties, text(random, LATIN, 12)));
        }
        return samples;
    }

    private static String text(Random random, int[] alphabet, int bytes) {
        StringBuilder text = new StringBuilder();
        while (bytes > 0) {
            int letter = alphabet[random.nextInt(alphabet.length)];
            text.appendCodePoint(letter);
            bytes -= letter < 0x80 ? 1 : letter < 0x800 ? 2 : letter < 0x10000 ? 3 : 4;
        }
        return text.toString();
    }

    private static String name(Random random) {
        return "p" + text(random, LATIN, 4 + random.nextInt(10));
    }

    private static Object value(Random random) {
        return switch (random.nextInt(8)) {
            case 0 -> random.nextBoolean();
            case 1 -> random.nextInt() >> random.nextInt(32);
            case 2 -> random.nextLong() >> random.nextInt(64);
            case 3 -> random.nextDouble();
            default -> text(random, PROSE, 4 + random.nextInt(24));
        };
    }

    /** The sizes of a map's entry and a stream's item are averages. */
    private static Object body(Random random, String kind, int size) {
        switch (kind) {
            case "map" -> {
                Map<String, Object> map = new LinkedHashMap<>(Map.of("number", STAMP));
                while (map.size() < size / 24) {
                    map.put(name(random), value(random));
                }
                return map;
            }
            case "stream" -> {
                List<Object> items = new ArrayList<>(List.of(STAMP));
                while (items.size() < size / 13) {
                    items.add(value(random));
                }
                return items;
            }
            default -> {
                return STAMP + text(random, kind.equals("world") ? WORLD : PROSE, size - STAMP.length());
            }
        }
    }

    Message toMessage(Session session) throws JMSException {
        Message message;
        if (body instanceof Map<?, ?> entries) {
            MapMessage map = session.createMapMessage();
            for (Map.Entry<?, ?> entry : entries.entrySet()) {
                map.setObject((String) entry.getKey(), entry.getValue());
            }
            message = map;
        } else if (body instanceof List<?> items) {
            StreamMessage stream = session.createStreamMessage();
            for (Object item : items) {
                stream.writeObject(item);
            }
            message = stream;
        } else if (kind.equals("bytes")) {
            BytesMessage bytes = session.createBytesMessage();
            bytes.writeBytes(((String) body).getBytes(StandardCharsets.UTF_8));
            message = bytes;
        } else {
            message = session.createTextMessage((String) body);
        }
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        message.setJMSCorrelationID(correlationId);
        return message;
    }

    /** For text samples. */
    boolean matches(Message message) throws JMSException {
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            if (!property.getValue().equals(message.getObjectProperty(property.getKey()))) {
                return false;
            }
        }
        return body.equals(((jakarta.jms.TextMessage) message).getText())
                && correlationId.equals(message.getJMSCorrelationID());
    }
}
