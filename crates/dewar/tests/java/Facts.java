import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;

/** Prints what the command line has set up: one fact for each argument. */
public class Facts {
    static boolean assertionsAreOn() {
        boolean on = false;
        assert on = true;
        return on;
    }

    static int depth() {
        try {
            return depth() + 1;
        } catch (StackOverflowError expected) {
            return 0;
        }
    }

    static int traceDepth(int calls) {
        return calls == 0 ? new Throwable().getStackTrace().length : traceDepth(calls - 1);
    }

    static String failure(Runnable action) {
        try {
            action.run();
            throw new AssertionError();
        } catch (OutOfMemoryError | NullPointerException expected) {
            return expected.getMessage();
        }
    }

    static volatile boolean wasFinalized;

    @Override
    @SuppressWarnings({"deprecation", "removal"})
    protected void finalize() {
        wasFinalized = true;
    }

    @SuppressWarnings("removal")
    static boolean finalizes() throws InterruptedException {
        new Facts();
        for (int round = 0; round < 50 && !wasFinalized; round++) {
            System.gc();
            System.runFinalization();
            Thread.sleep(1);
        }
        return wasFinalized;
    }

    /** An instance method, so that the launcher has to make an instance. */
    void main(String[] args) throws InterruptedException {
        for (String fact : args) {
            System.out.println(switch (fact) {
                case "assertions" -> assertionsAreOn();
                case "system-assertions" -> String.class.desiredAssertionStatus();
                case "boot-loaded" -> Facts.class.getClassLoader() == null;
                case "lang-is-open" -> Object.class.getModule().isOpen("java.lang", Facts.class.getModule());
                case "processors" -> Runtime.getRuntime().availableProcessors();
                case "heap-megabytes" -> Runtime.getRuntime().maxMemory() >> 20;
                case "stack-depth" -> depth();
                case "trace-depth" -> traceDepth(2000);
                case "null-is-explained" -> failure(() -> System.getProperty("absent").length()) != null;
                case "full-heap" -> failure(() -> new long[1 << 24].clone());
                case "huge-array" -> failure(() -> new byte[Integer.MAX_VALUE].clone());
                case "finalizes" -> finalizes();
                case "MaxHeapSize", "DisableExplicitGC", "ThreadStackSize", "UseCompressedOops" ->
                    ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).getVMOption(fact).getOrigin();
                default -> throw new IllegalArgumentException(fact);
            });
        }
    }
}
