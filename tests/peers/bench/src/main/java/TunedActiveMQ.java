import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.region.policy.PolicyEntry;
import org.apache.activemq.broker.region.policy.PolicyMap;
import org.apache.activemq.broker.region.policy.VMPendingQueueMessageStoragePolicy;

/** An ActiveMQ with all switched off that translation does not need. The arguments are connector URLs. */
public final class TunedActiveMQ {
    public static void main(String[] connectors) throws Exception {
        PolicyEntry policy = new PolicyEntry();
        policy.setOptimizedDispatch(true);
        policy.setEnableAudit(false);
        policy.setExpireMessagesPeriod(0);
        policy.setPendingQueuePolicy(new VMPendingQueueMessageStoragePolicy());
        PolicyMap policies = new PolicyMap();
        policies.setDefaultEntry(policy);

        BrokerService broker = new BrokerService();
        broker.setPersistent(false);
        broker.setUseJmx(false);
        broker.setAdvisorySupport(false);
        broker.setDestinationPolicy(policies);
        broker.getSystemUsage().getMemoryUsage().setPercentOfJvmHeap(70);
        for (String connector : connectors) {
            broker.addConnector(connector);
        }
        broker.start();
        broker.waitUntilStarted();
        System.out.println("broker ready");
        broker.waitUntilStopped();
    }
}
