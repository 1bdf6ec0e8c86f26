import org.apache.activemq.artemis.core.config.FileDeploymentManager;
import org.apache.activemq.artemis.core.config.impl.FileConfiguration;
import org.apache.activemq.artemis.core.config.impl.SecurityConfiguration;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.spi.core.security.ActiveMQJAASSecurityManager;
import org.apache.activemq.artemis.spi.core.security.jaas.InVMLoginModule;

/** An Artemis set up by broker.xml. The arguments are its acceptors' URLs. */
public final class ArtemisBroker {
    public static void main(String[] acceptors) throws Exception {
        FileConfiguration configuration = new FileConfiguration();
        new FileDeploymentManager("broker.xml").addDeployable(configuration).readConfiguration();
        for (int i = 0; i < acceptors.length; i++) {
            configuration.addAcceptorConfiguration("acceptor" + i, acceptors[i]);
        }

        SecurityConfiguration users = new SecurityConfiguration();
        users.addUser("app", "app-secret");
        users.addRole("app", "full");
        users.addUser("limited", "limited-secret");
        users.addRole("limited", "limited");
        users.setDefaultUser("app");

        EmbeddedActiveMQ broker = new EmbeddedActiveMQ()
                .setConfiguration(configuration)
                .setSecurityManager(new ActiveMQJAASSecurityManager(InVMLoginModule.class.getName(), users));
        broker.start();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            try {
                broker.stop();
            } catch (Exception e) {
                e.printStackTrace();
            }
        }));
        System.out.println("broker ready");
        Thread.currentThread().join();
    }
}
