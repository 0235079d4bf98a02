import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Blocking I/O on virtual threads, over loopback. */
public class VirtualServers {
    static final int CLIENTS = Integer.getInteger("clients", 100);
    static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

    public static void main(String[] args) throws Exception {
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            echo(threads);
            http(threads);
        }
        Check.done();
    }

    static void echo(ExecutorService threads) throws Exception {
        try (ServerSocket server = new ServerSocket(0, CLIENTS, LOOPBACK)) {
            threads.submit(() -> {
                while (true) {
                    Socket accepted = server.accept();
                    threads.submit(() -> {
                        try (accepted) {
                            return accepted.getInputStream().transferTo(accepted.getOutputStream());
                        }
                    });
                }
            });
            CountDownLatch connected = new CountDownLatch(CLIENTS + 1);
            List<Future<?>> clients = new ArrayList<>();
            for (int client = 0; client < CLIENTS; client++) {
                int first = client;
                clients.add(threads.submit(() -> {
                    try (Socket socket = new Socket(LOOPBACK, server.getLocalPort())) {
                        connected.countDown();
                        connected.await();
                        for (int n = first; n < first + 20; n++) {
                            socket.getOutputStream().write(n);
                            Check.equal(n & 0xff, socket.getInputStream().read());
                        }
                    }
                    return null;
                }));
            }
            Check.eventually(() -> connected.getCount() == 1);
            Check.that(Thread.getAllStackTraces().size() < 30 + 2 * Runtime.getRuntime().availableProcessors());
            connected.countDown();
            for (Future<?> client : clients) client.get();
        }
    }

    static void http(ExecutorService threads) throws Exception {
        HttpServer server = HttpServer.create(new InetSocketAddress(LOOPBACK, 0), CLIENTS);
        server.setExecutor(threads);
        server.createContext("/", exchange -> {
            byte[] body = (Thread.currentThread().isVirtual() + exchange.getRequestURI().getPath()).getBytes();
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
        server.start();
        try (HttpClient client = HttpClient.newBuilder().proxy(HttpClient.Builder.NO_PROXY).executor(threads).build()) {
            List<Future<String>> replies = new ArrayList<>();
            for (int n = 0; n < CLIENTS / 4; n++) {
                URI uri = new URI("http", null, LOOPBACK.getHostAddress(), server.getAddress().getPort(), "/" + n, null, null);
                HttpRequest request = HttpRequest.newBuilder(uri).build();
                replies.add(threads.submit(() -> client.send(request, HttpResponse.BodyHandlers.ofString()).body()));
            }
            for (int n = 0; n < replies.size(); n++) Check.equal("true/" + n, replies.get(n).get());
        } finally {
            server.stop(0);
        }
    }
}
