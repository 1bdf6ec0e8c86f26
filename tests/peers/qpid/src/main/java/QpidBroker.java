import java.net.URI;
import java.util.Map;
import org.apache.qpid.server.SystemLauncher;

/** A Qpid Broker-J set up by broker.json, in memory. The argument is its URL. */
public final class QpidBroker {
    public static void main(String[] arguments) throws Exception {
        URI url = URI.create(arguments[0]);
        System.setProperty("qpid.tests.mms.messagestore.persistence", "true"); // or it refuses durable messages
        new SystemLauncher().startup(Map.of(
                "type", "Memory",
                "initialConfigurationLocation", QpidBroker.class.getResource("broker.json").toExternalForm(),
                "context", Map.of("test.host", url.getHost(), "test.port", Integer.toString(url.getPort()))));
        System.out.println("broker ready");
        Thread.currentThread().join();
    }
}
