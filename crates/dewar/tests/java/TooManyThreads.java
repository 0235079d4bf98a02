import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;

/** Limits its own address space, and starts threads until that is full. */
public class TooManyThreads {
    public static void main(String[] args) throws Exception {
        long pages = Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[0]);
        String limit = "--as=" + (4096 * pages + (2L << 30)), self = "--pid=" + ProcessHandle.current().pid();
        Check.equal(0, new ProcessBuilder("prlimit", limit, self).inheritIO().start().waitFor());
        for (int megabytes : new int[] {8, 30, 100}) {
            Semaphore release = new Semaphore(0);
            List<Thread> threads = new ArrayList<>();
            OutOfMemoryError error = Check.fails(OutOfMemoryError.class, () -> {
                while (threads.add(new Thread(null, release::acquireUninterruptibly, "idle", megabytes << 20))) {
                    threads.getLast().start();
                }
            });
            Check.contains(error.getMessage(), "unable to create native thread");
            Check.equal(Thread.State.NEW, threads.getLast().getState());
            release.release(threads.size());
            for (Thread thread : threads) thread.join();
        }
        Check.done();
    }
}
