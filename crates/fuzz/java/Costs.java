import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntUnaryOperator;

/** Prints what it costs to compile the named class's method: microseconds of CPU in each tier, and kilobytes. */
public final class Costs {
    private static final int CALLS_TO_OPTIMIZE = 24;

    public static int counter;

    private Costs() {}

    /** The command line keeps it from being inlined. */
    public static int call(int value) {
        return value + counter++;
    }

    private static long microseconds(Path thread) throws IOException {
        // Sleeping brings this thread's own figure up to date.
        java.util.concurrent.locks.LockSupport.parkNanos(100_000);
        return Long.parseLong(Files.readString(thread.resolve("schedstat")).split(" ")[0]) / 1000;
    }

    private static long microsecondsOfOptimizer() throws IOException {
        try (var threads = Files.newDirectoryStream(Path.of("/proc/self/task"))) {
            for (Path thread : threads) {
                if (Files.readString(thread.resolve("comm")).startsWith("optimizer")) return microseconds(thread);
            }
        }
        return 0;
    }

    private static long peakKilobytes() throws IOException {
        return Long.parseLong(Files.readString(Path.of("/proc/self/status")).split("VmHWM:")[1].trim().split(" ")[0]);
    }

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        IntUnaryOperator method = (IntUnaryOperator) Class.forName(args[0]).getConstructor().newInstance();
        Path self = Path.of("/proc/thread-self");
        long memory = peakKilobytes(), start = microseconds(self);
        int result = method.applyAsInt(0);
        long baseline = microseconds(self) - start;
        for (int input = 1; input < CALLS_TO_OPTIMIZE; input++) result = result * 31 + method.applyAsInt(input);
        System.out.printf("= %d %d %d %d%n", result, baseline, microsecondsOfOptimizer(), peakKilobytes() - memory);
    }
}
