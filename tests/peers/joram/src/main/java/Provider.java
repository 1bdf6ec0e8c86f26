import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import javax.jms.Connection;
import javax.jms.QueueConnection;
import javax.jms.QueueConnectionFactory;
import javax.jms.TopicConnection;
import javax.jms.TopicConnectionFactory;
import javax.naming.Context;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.objectweb.jtests.jms.admin.Admin;

/**
 * What Joram asks of a JMS provider. Each test has its own, which makes the suite's fixed destination names and client
 * ids unique: tests then run at the same time on a shared broker, and nothing needs deleting.
 */
public final class Provider implements Admin {
    private final String prefix = "joram-" + UUID.randomUUID() + "-";
    private final Map<String, Object> bound = new HashMap<>();

    private static Object implement(InvocationHandler handler, Class<?>... interfaces) {
        return Proxy.newProxyInstance(Provider.class.getClassLoader(), interfaces, (proxy, method, arguments) -> {
            try {
                return handler.invoke(proxy, method, arguments);
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        });
    }

    private Object withUniqueClientId(Connection connection) {
        InvocationHandler handler = (proxy, method, arguments) -> switch (method.getName()) {
            case "setClientID" -> method.invoke(connection, prefix + arguments[0]);
            case "getClientID" -> method.invoke(connection) instanceof String id ? id.replace(prefix, "") : null;
            default -> method.invoke(connection, arguments);
        };
        return implement(handler, QueueConnection.class, TopicConnection.class);
    }

    @Override
    public void createConnectionFactory(String name) {
        var factory = new ActiveMQConnectionFactory(System.getProperty("joram.url"));
        factory.setUserName(System.getProperty("joram.user"));
        factory.setPassword(System.getProperty("joram.password"));
        factory.setTrustAllPackages(true);
        factory.setNestedMapAndListEnabled(false); // an extension that JMS, and so Joram, forbids
        InvocationHandler handler = (proxy, method, arguments) -> {
            Object result = method.invoke(factory, arguments);
            return result instanceof Connection connection ? withUniqueClientId(connection) : result;
        };
        bound.put(name, implement(handler, QueueConnectionFactory.class, TopicConnectionFactory.class));
    }

    @Override
    public Context createContext() {
        return (Context) implement(
                (proxy, method, arguments) -> method.getName().equals("lookup") ? bound.get(arguments[0]) : null,
                Context.class);
    }

    @Override public String getName() { return "ActiveMQ client"; }
    @Override public void createQueueConnectionFactory(String name) { createConnectionFactory(name); }
    @Override public void createTopicConnectionFactory(String name) { createConnectionFactory(name); }
    @Override public void createQueue(String name) { bound.put(name, new ActiveMQQueue(prefix + name)); }
    @Override public void createTopic(String name) { bound.put(name, new ActiveMQTopic(prefix + name)); }
    @Override public void deleteQueue(String name) {}
    @Override public void deleteTopic(String name) {}
    @Override public void deleteConnectionFactory(String name) {}
    @Override public void deleteQueueConnectionFactory(String name) {}
    @Override public void deleteTopicConnectionFactory(String name) {}
    @Override public void startServer() {}
    @Override public void stopServer() {}
    @Override public void start() {}
    @Override public void stop() {}
}
