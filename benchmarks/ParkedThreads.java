import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;

/** {@code ParkedThreads count}: parks so many virtual threads at once, and prints the process's peak resident memory. */
public class ParkedThreads {
    public static void main(String[] args) throws Exception {
        int count = Integer.parseInt(args[0]);
        CountDownLatch started = new CountDownLatch(count), never = new CountDownLatch(1);
        long start = System.nanoTime();
        for (int n = 0; n < count; n++) {
            Thread.startVirtualThread(() -> {
                started.countDown();
                try {
                    never.await();
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
            });
        }
        started.await();
        System.out.printf("%d threads in %d ms%n", count, (System.nanoTime() - start) / 1_000_000);
        for (String line : Files.readAllLines(Path.of("/proc/self/status"))) {
            if (line.startsWith("VmHWM")) System.out.println(line);
        }
    }
}
