package behaviour;

import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BooleanSupplier;

/** A TCP relay on loopback that breaks its current connections on request. Later connections work again. */
final class CuttingProxy implements AutoCloseable {
    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    private final List<Link> links = new CopyOnWriteArrayList<>();
    private final URI upstream;

    private static final class Link {
        Socket client;
        Socket server;
        volatile boolean losesRequests;
        volatile boolean losesReplies;
        volatile boolean keepsServerSide;
    }

    CuttingProxy(String upstream) throws IOException {
        this.upstream = URI.create(upstream);
        background(this::accept);
    }

    String url() {
        return "tcp://" + listener.getInetAddress().getHostAddress() + ":" + listener.getLocalPort();
    }

    /** From now on, what clients write goes nowhere. */
    void loseRequests() {
        links.forEach(link -> link.losesRequests = true);
    }

    /** From now on, what the server writes goes nowhere. */
    void loseReplies() {
        links.forEach(link -> link.losesReplies = true);
    }

    /** Both ends see the connection close. */
    void cut() {
        links.forEach(link -> shut(link.server, link.client));
    }

    /** Only the client sees the connection close, as when a firewall has forgotten it. */
    void cutClientSide() {
        for (Link link : links) {
            link.keepsServerSide = true;
            link.losesReplies = true;
            shut(link.client);
        }
    }

    @Override
    public void close() {
        shut(listener);
        cut();
    }

    private void accept() throws IOException {
        while (true) {
            Link link = new Link();
            link.client = listener.accept();
            link.server = new Socket(upstream.getHost(), upstream.getPort());
            links.add(link);
            background(() -> pump(link, link.client, link.server, () -> link.losesRequests));
            background(() -> pump(link, link.server, link.client, () -> link.losesReplies));
        }
    }

    private static void pump(Link link, Socket from, Socket to, BooleanSupplier loses) throws IOException {
        byte[] buffer = new byte[16384];
        try {
            to.setTcpNoDelay(true);
            for (int size; (size = from.getInputStream().read(buffer)) >= 0; ) {
                if (!loses.getAsBoolean()) {
                    to.getOutputStream().write(buffer, 0, size);
                }
            }
        } finally {
            if (!link.keepsServerSide) {
                shut(from, to);
            }
        }
    }

    private static void background(Fixture.Action action) {
        Thread thread = new Thread(() -> {
            try {
                action.run();
            } catch (Exception closed) {
                // A closed socket is how each of these threads ends.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    private static void shut(Closeable... sockets) {
        for (Closeable socket : sockets) {
            try {
                socket.close();
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
    }
}
