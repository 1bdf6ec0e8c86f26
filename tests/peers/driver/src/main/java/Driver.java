import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * Lets another process call a stock JMS client. Each line of standard input is a JSON request,
 * {"id", "target" or "class", "method" ("new" constructs), "args"}, and runs on a thread of its own.
 * Each line of standard output is {"id", "result"} or {"id", "error"}. Values describes the encoding.
 */
public final class Driver {
    private static final PrintStream REPLIES = System.out;

    public static void main(String[] unused) throws Exception {
        System.setOut(System.err);
        ExecutorService pool = Executors.newCachedThreadPool();
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = requests.readLine()) != null; ) {
            JsonObject request = JsonParser.parseString(line).getAsJsonObject();
            pool.execute(() -> reply(answer(request)));
        }
        Runtime.getRuntime().halt(0);
    }

    private static JsonObject answer(JsonObject request) {
        JsonObject reply = new JsonObject();
        reply.add("id", request.get("id"));
        try {
            reply.add("result", invoke(request));
        } catch (InvocationTargetException e) {
            reply.add("error", Values.encodeError(e.getCause()));
        } catch (Throwable e) {
            reply.add("error", Values.encodeError(e));
        }
        return reply;
    }

    private static JsonElement invoke(JsonObject request) throws Exception {
        Object target = request.has("target") ? Values.decode(request.get("target"), Object.class) : null;
        Class<?> type = target != null ? target.getClass() : Class.forName(request.get("class").getAsString());
        String name = request.get("method").getAsString();
        JsonArray given = request.getAsJsonArray("args");
        for (Executable candidate : candidates(type, name)) {
            Object[] args = fit(given, candidate.getParameterTypes());
            if (args == null || !candidate.trySetAccessible()) {
                continue;
            }
            if (candidate instanceof Method method) {
                return Values.encode(method.invoke(target, args), method.getReturnType().isPrimitive());
            }
            return Values.handle(((Constructor<?>) candidate).newInstance(args));
        }
        throw new NoSuchMethodException(type.getName() + "." + name + given);
    }

    /** Interfaces are searched too, since a JDK class may be closed to reflection. */
    private static List<Executable> candidates(Class<?> type, String name) {
        if (name.equals("new")) {
            return Arrays.asList(type.getConstructors());
        }
        List<Executable> found = new ArrayList<>();
        Arrays.stream(type.getMethods()).filter(method -> method.getName().equals(name)).forEach(found::add);
        for (Class<?> implemented : type.getInterfaces()) {
            found.addAll(candidates(implemented, name));
        }
        return found;
    }

    private static Object[] fit(JsonArray given, Class<?>[] types) {
        if (given.size() != types.length) {
            return null;
        }
        Object[] args = new Object[types.length];
        for (int i = 0; i < types.length; i++) {
            args[i] = Values.decode(given.get(i), types[i]);
            if (args[i] == null ? types[i].isPrimitive() : !Values.boxed(types[i]).isInstance(args[i])) {
                return null;
            }
        }
        return args;
    }

    /** Writes ASCII only, so that an unpaired surrogate survives. */
    private static void reply(JsonObject reply) {
        StringBuilder line = new StringBuilder();
        for (char c : reply.toString().toCharArray()) {
            if (c < 0x80) {
                line.append(c);
            } else {
                line.append("\\u").append(Integer.toHexString(0x10000 | c), 1, 5);
            }
        }
        REPLIES.println(line);
    }
}
