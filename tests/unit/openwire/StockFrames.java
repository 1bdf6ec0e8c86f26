// Prints stock_frames.txt: commands as ActiveMQ's own marshallers write them, one "version name hex" a line.
// Run it with `java -cp JARS StockFrames.java`, where JARS holds activemq-client and activemq-openwire-legacy.
import java.util.*;
import org.apache.activemq.command.*;
import org.apache.activemq.openwire.*;
import org.apache.activemq.util.ByteSequence;

public class StockFrames {
    static final ConnectionId CONNECTION = new ConnectionId("c");
    static final SessionId SESSION = new SessionId(CONNECTION, 1);
    static final ConsumerId CONSUMER = new ConsumerId(SESSION, 2);
    static final ProducerId PRODUCER = new ProducerId(SESSION, 3);
    static final LocalTransactionId TRANSACTION = new LocalTransactionId(CONNECTION, 4);
    static final ActiveMQQueue QUEUE = new ActiveMQQueue("q");
    static final BrokerId[] PATH = {new BrokerId("b1"), new BrokerId("b2")};

    static MessageId messageId(long sequence) {
        MessageId id = new MessageId(PRODUCER, sequence);
        id.setBrokerSequenceId(sequence + 100);
        return id;
    }

    static <T extends ActiveMQMessage> T addressed(T message) {
        message.setProducerId(PRODUCER);
        message.setDestination(QUEUE);
        message.setMessageId(messageId(5));
        return message;
    }

    static ActiveMQMessage text() throws Exception {
        ActiveMQTextMessage message = addressed(new ActiveMQTextMessage());
        message.getMessageId().setTextView("ID:view");
        message.setTransactionId(TRANSACTION);
        message.setOriginalDestination(new ActiveMQTopic("t"));
        message.setGroupID("g");
        message.setGroupSequence(6);
        message.setCorrelationId("r");
        message.setPersistent(true);
        message.setExpiration(7);
        message.setPriority((byte) 8);
        message.setReplyTo(new ActiveMQTempQueue("c:1"));
        message.setTimestamp(9);
        message.setType("y");
        message.setText("secret");
        message.setStringProperty("k", "secret");
        message.setRedeliveryCounter(10);
        message.setUserID("u");
        message.setJMSXGroupFirstForConsumer(true);
        return message;
    }

    static MessageDispatch dispatch(Message message) {
        MessageDispatch dispatch = new MessageDispatch();
        dispatch.setConsumerId(CONSUMER);
        dispatch.setDestination(message == null ? null : QUEUE);
        dispatch.setMessage(message);
        dispatch.setRedeliveryCounter(11);
        return dispatch;
    }

    static Message advisory(DataStructure about) {
        Message message = addressed(new ActiveMQMessage());
        message.setDataStructure(about);
        message.setUserID("u");
        return message;
    }

    static ConsumerInfo consumer() {
        ConsumerInfo info = new ConsumerInfo(CONSUMER);
        info.setDestination(QUEUE);
        info.setPrefetchSize(1000);
        info.setSelector("a=1");
        info.setClientId("client");
        info.setSubscriptionName("s");
        info.setExclusive(true);
        info.setPriority((byte) -3);
        return info;
    }

    // Names that start with "skip" hold fields that the gateway reads past.
    static Map<String, Command> commands() throws Exception {
        Map<String, Command> all = new LinkedHashMap<>();
        BrokerInfo broker = new BrokerInfo();
        broker.setBrokerId(PATH[0]);
        broker.setBrokerURL("tcp://b");
        broker.setBrokerName("name");
        all.put("broker", broker);
        BrokerInfo networked = broker.copy();
        networked.setPeerBrokerInfos(new BrokerInfo[] {broker, broker});
        all.put("skip-peers", networked);
        ConnectionInfo connection = new ConnectionInfo(CONNECTION);
        connection.setClientId("client");
        connection.setUserName("user");
        connection.setPassword("secret");
        connection.setFailoverReconnect(true);
        connection.setClientIp("ip");
        all.put("connection", connection);
        all.put("session", new SessionInfo(SESSION));
        all.put("consumer", consumer());
        ProducerInfo producer = new ProducerInfo(PRODUCER);
        producer.setWindowSize(64);
        all.put("producer", producer);
        all.put("commit", new TransactionInfo(CONNECTION, TRANSACTION, TransactionInfo.COMMIT_ONE_PHASE));
        XATransactionId xa = new XATransactionId();
        xa.setGlobalTransactionId(new byte[] {1});
        xa.setBranchQualifier(new byte[] {2});
        all.put("skip-xa", new TransactionInfo(CONNECTION, xa, TransactionInfo.PREPARE));
        all.put("destination", new DestinationInfo(CONNECTION, (byte) 1, new ActiveMQTempTopic("c:2")));
        RemoveSubscriptionInfo unsubscribe = new RemoveSubscriptionInfo();
        unsubscribe.setConnectionId(CONNECTION);
        unsubscribe.setSubscriptionName("s");
        unsubscribe.setClientId("client");
        all.put("unsubscribe", unsubscribe);
        all.put("shutdown", new ShutdownInfo());
        all.put("flush", new FlushCommand());
        RemoveInfo remove = new RemoveInfo(CONSUMER);
        remove.setLastDeliveredSequenceId(12);
        all.put("remove", remove);
        ControlCommand control = new ControlCommand();
        control.setCommand("shutdown");
        all.put("skip-control", control);
        ConnectionError error = new ConnectionError();
        error.setException(new SecurityException("no"));
        all.put("error", error);
        ConsumerControl prefetch = new ConsumerControl();
        prefetch.setConsumerId(CONSUMER);
        prefetch.setDestination(QUEUE);
        prefetch.setPrefetch(13);
        all.put("prefetch", prefetch);
        ConnectionControl failover = new ConnectionControl();
        failover.setFaultTolerant(true);
        all.put("skip-failover", failover);
        all.put("producer-ack", new ProducerAck(PRODUCER, 14));
        MessagePull pull = new MessagePull();
        pull.configure(consumer());
        pull.setTimeout(-1);
        all.put("pull", pull);
        MessageAck ack = new MessageAck(dispatch(advisory(null)), MessageAck.POISON_ACK_TYPE, 2);
        ack.setFirstMessageId(messageId(4));
        ack.setPoisonCause(new Throwable("why"));
        all.put("ack", ack);
        all.put("text", text());
        all.put("dispatch", dispatch(text()));
        all.put("null-dispatch", dispatch(null));
        all.put("advisory", dispatch(advisory(new DestinationInfo(CONNECTION, (byte) 0, new ActiveMQTempQueue("c:1")))));
        ConsumerInfo bridged = consumer();
        bridged.setBrokerPath(PATH);
        bridged.addNetworkConsumerId(CONSUMER);
        bridged.setAdditionalPredicate(new NetworkBridgeFilter(bridged, PATH[0], 1, 1));
        all.put("skip-advisory", dispatch(advisory(advisory(bridged))));
        ActiveMQBlobMessage blob = addressed(new ActiveMQBlobMessage());
        blob.setRemoteBlobUrl("blob");
        blob.setCluster(PATH);
        all.put("skip-blob", blob);
        all.put("response", new Response());
        all.put("exception", new ExceptionResponse(new javax.jms.InvalidSelectorException("bad")));
        all.put("integer", new IntegerResponse(15));
        all.put("array", new DataArrayResponse(new DataStructure[0]));
        all.put("skip-data", new DataResponse(xa));
        return all;
    }

    static void print(OpenWireFormat format, String name, Object command) throws Exception {
        ByteSequence frame = format.marshal(command);
        String hex = HexFormat.of().formatHex(frame.data, frame.offset, frame.offset + frame.length);
        System.out.println(format.getVersion() + " " + name + " " + hex);
    }

    public static void main(String[] arguments) throws Exception {
        for (int version = 3; version <= 12; version++) {
            OpenWireFormatFactory factory = new OpenWireFormatFactory();
            factory.setVersion(version);
            OpenWireFormat format = (OpenWireFormat) factory.createWireFormat();
            print(format, "handshake", format.getPreferedWireFormatInfo());
            for (Map.Entry<String, Command> entry : commands().entrySet()) {
                entry.getValue().setCommandId(2);
                if (entry.getValue() instanceof Response response) response.setCorrelationId(16);
                print(format, entry.getKey(), entry.getValue());
            }
        }
    }
}
