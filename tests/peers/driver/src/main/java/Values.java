import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Java values as JSON, with their exact types. Null, Boolean, String and List are themselves, and a bare number
 * stands for a primitive. Anything else is {type: value}; objects that are not values cross as {"handle": n}.
 */
public final class Values {
    private static final Map<Long, Object> HANDLES = new ConcurrentHashMap<>();
    private static final AtomicLong NEXT_HANDLE = new AtomicLong();

    static Class<?> boxed(Class<?> type) {
        return MethodType.methodType(type).wrap().returnType();
    }

    static JsonElement handle(Object value) {
        long handle = NEXT_HANDLE.getAndIncrement();
        HANDLES.put(handle, value);
        return tagged("handle", new JsonPrimitive(handle));
    }

    static Object decode(JsonElement json, Class<?> wanted) {
        if (json.isJsonNull()) {
            return null;
        }
        if (json instanceof JsonPrimitive plain) {
            if (plain.isNumber()) {
                return decodeTagged(wanted.isPrimitive() && wanted != boolean.class
                        ? boxed(wanted).getSimpleName() : "Integer", plain);
            }
            return plain.isBoolean() ? plain.getAsBoolean() : plain.getAsString();
        }
        if (json instanceof JsonArray items) {
            List<Object> list = new ArrayList<>();
            items.forEach(item -> list.add(decode(item, Object.class)));
            return list;
        }
        Map.Entry<String, JsonElement> only = json.getAsJsonObject().entrySet().iterator().next();
        return decodeTagged(only.getKey(), only.getValue());
    }

    private static Object decodeTagged(String type, JsonElement value) {
        switch (type) {
            case "Byte": return value.getAsByte();
            case "Short": return value.getAsShort();
            case "Integer": return value.getAsInt();
            case "Long": return value.getAsLong();
            case "Float": return Float.valueOf(value.getAsString());
            case "Double": return Double.valueOf(value.getAsString());
            case "Character": return value.getAsString().charAt(0);
            case "bytes": return Base64.getDecoder().decode(value.getAsString());
            case "handle": return HANDLES.get(value.getAsLong());
            case "map":
                Map<String, Object> map = new LinkedHashMap<>();
                value.getAsJsonObject().asMap().forEach((key, item) -> map.put(key, decode(item, Object.class)));
                return map;
            default: throw new IllegalArgumentException("no such type: " + type);
        }
    }

    static JsonElement encode(Object value, boolean primitive) {
        if (value == null) {
            return JsonNull.INSTANCE;
        }
        if (value instanceof Boolean flag) {
            return new JsonPrimitive(flag);
        }
        // The ActiveMQ client keeps strings of nested collections undecoded, in its own buffer class.
        if (value instanceof String || value.getClass().getSimpleName().equals("UTF8Buffer")) {
            return new JsonPrimitive(value.toString());
        }
        if (primitive && value instanceof Number number) {
            return new JsonPrimitive(number);
        }
        if (value instanceof Number || value instanceof Character) {
            Object exact = value instanceof Float single ? (Object) single.doubleValue() : value;
            return tagged(value.getClass().getSimpleName(), new JsonPrimitive(exact.toString()));
        }
        if (value instanceof byte[] bytes) {
            return tagged("bytes", new JsonPrimitive(Base64.getEncoder().encodeToString(bytes)));
        }
        if (value instanceof List<?> list) {
            JsonArray items = new JsonArray();
            list.forEach(item -> items.add(encode(item, false)));
            return items;
        }
        if (value instanceof Map<?, ?> map) {
            JsonObject entries = new JsonObject();
            map.forEach((key, item) -> entries.add(key.toString(), encode(item, false)));
            return tagged("map", entries);
        }
        return value instanceof Throwable error ? tagged("error", encodeError(error)) : handle(value);
    }

    static JsonElement encodeError(Throwable error) {
        JsonArray classes = new JsonArray();
        for (Class<?> type = error.getClass(); type != Object.class; type = type.getSuperclass()) {
            classes.add(type.getSimpleName());
        }
        JsonObject json = new JsonObject();
        json.add("classes", classes);
        json.addProperty("message", String.valueOf(error.getMessage()));
        json.add("cause", error.getCause() == null ? JsonNull.INSTANCE : encodeError(error.getCause()));
        return json;
    }

    private static JsonObject tagged(String type, JsonElement value) {
        JsonObject json = new JsonObject();
        json.add(type, value);
        return json;
    }
}
