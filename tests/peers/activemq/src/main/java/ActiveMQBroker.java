import java.security.Principal;
import java.security.cert.X509Certificate;
import java.util.Map;
import java.util.Set;
import org.apache.activemq.broker.Broker;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.ConnectionContext;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.security.AbstractAuthenticationBroker;
import org.apache.activemq.security.AuthorizationMap;
import org.apache.activemq.security.AuthorizationPlugin;
import org.apache.activemq.security.SecurityContext;

/** An ActiveMQ 5 or 6 with its scheduler on and its data in the working folder. The arguments are connector URLs. */
public final class ActiveMQBroker {
    private record User(String getName) implements Principal {}

    /** Behaves as the stock simple authentication plug-in, without its JAAS module. No credentials mean "app". */
    private static final class Logins extends AbstractAuthenticationBroker {
        private static final Map<String, String> PASSWORDS = Map.of("app", "app-secret", "limited", "limited-secret");

        Logins(Broker next) {
            super(next);
        }

        @Override
        public void addConnection(ConnectionContext context, ConnectionInfo info) throws Exception {
            if (context.getSecurityContext() == null) {
                context.setSecurityContext(authenticate(info.getUserName(), info.getPassword(), null));
            }
            super.addConnection(context, info);
        }

        @Override
        public SecurityContext authenticate(String user, String password, X509Certificate[] certificates) {
            if ((user != null || password != null)
                    && (user == null || password == null || !password.equals(PASSWORDS.get(user)))) {
                throw new SecurityException("User name [" + user + "] or password is invalid.");
            }
            return new SecurityContext(user == null ? "app" : user) {
                @Override
                public Set<Principal> getPrincipals() {
                    return Set.of(new User(getUserName()));
                }
            };
        }
    }

    /** Everyone may do everything, but only "app" may touch destinations under "denied.". */
    private static final class Rights implements AuthorizationMap {
        private static final Set<Object> FULL = Set.of(new User("app"));
        private static final Set<Object> ALL = Set.of(new User("app"), new User("limited"));

        private static Set<?> of(ActiveMQDestination destination) {
            return destination.getPhysicalName().matches("(.*[,/])?denied\\..*") ? FULL : ALL;
        }

        @Override public Set<?> getAdminACLs(ActiveMQDestination destination) { return of(destination); }
        @Override public Set<?> getReadACLs(ActiveMQDestination destination) { return of(destination); }
        @Override public Set<?> getWriteACLs(ActiveMQDestination destination) { return of(destination); }
        @Override public Set<?> getTempDestinationAdminACLs() { return ALL; }
        @Override public Set<?> getTempDestinationReadACLs() { return ALL; }
        @Override public Set<?> getTempDestinationWriteACLs() { return ALL; }
    }

    public static void main(String[] connectors) throws Exception {
        BrokerService broker = new BrokerService();
        broker.setPersistent(Boolean.getBoolean("broker.persistent"));
        broker.setUseJmx(false);
        broker.setSchedulerSupport(true);
        broker.setPlugins(new BrokerPlugin[] {Logins::new, new AuthorizationPlugin(new Rights())});
        broker.getSystemUsage().getMemoryUsage().setPercentOfJvmHeap(70);
        broker.getSystemUsage().getStoreUsage().setLimit(2L << 30);
        broker.getSystemUsage().getTempUsage().setLimit(1L << 30);
        for (String connector : connectors) {
            broker.addConnector(connector);
        }
        broker.start();
        broker.waitUntilStarted();
        System.out.println("broker ready");
        broker.waitUntilStopped();
    }
}
