import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.FileChannel;
import java.nio.channels.Pipe;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;

/** The JDK's native libraries, running against the VM: files, compression, sockets and processes. */
public class InputOutput {
    static void files() throws Exception {
        Path file = Files.createTempFile("dewar", ".gz");
        byte[] content = "grüße ".repeat(10_000).getBytes();
        try (var output = new GZIPOutputStream(Files.newOutputStream(file))) {
            output.write(content);
        }
        try (var input = new GZIPInputStream(Files.newInputStream(file)); var channel = FileChannel.open(file)) {
            Check.equal(content, input.readAllBytes());
            Check.equal(0x1F8B, channel.map(FileChannel.MapMode.READ_ONLY, 0, 2).getChar());
        }
        Files.delete(file);
        Check.fails(java.io.FileNotFoundException.class, () -> new java.io.FileInputStream(file.toFile()).close());
        Check.equal(0xCA, Object.class.getResourceAsStream("Object.class").read());
    }

    static void sockets() throws Exception {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (var server = new ServerSocket(0, 1, loopback); var client = new Socket(loopback, server.getLocalPort());
            var accepted = server.accept()) {
            Task reader = Task.of(() -> Check.equal(7, accepted.getInputStream().read()));
            // A thread that is blocked in native code does not hold up a collection.
            Thread.sleep(20);
            System.gc();
            client.getOutputStream().write(7);
            reader.finish();
        }
    }

    static void pipes() throws Exception {
        Pipe silent = Pipe.open();
        Task reader = Task.of(
            () -> Check.fails(ClosedByInterruptException.class, () -> silent.source().read(ByteBuffer.allocate(1))));
        Thread.sleep(20);
        reader.interrupt();
        reader.finish();

        // Writing to a closed pipe is an exception, not a fatal signal.
        Check.fails(java.io.IOException.class, () -> silent.sink().write(ByteBuffer.allocate(1)));
    }

    public static void main(String[] args) throws Exception {
        files();
        sockets();
        pipes();
        Process process = new ProcessBuilder("sh", "-c", "echo out; exit 5").start();
        Check.equal("out\n", new String(process.getInputStream().readAllBytes()));
        Check.equal(5, process.waitFor());
        Check.done();
    }
}
