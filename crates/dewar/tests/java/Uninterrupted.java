import dewar.Uninterruptible;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.util.function.BooleanSupplier;

/** Runs from the boot class path. With an argument, it makes an uninterruptible method fail in that way. */
public class Uninterrupted {
    static final Error PREPARED = new Error();
    static volatile boolean entered, collected;
    static Object sink;

    /** Its initializer collects, so it must have run before {@link #spin} starts. */
    static class Late {
        static int step = 1;

        static {
            System.gc();
            Check.that(!entered);
        }

        @Uninterruptible
        static boolean hasCollected(int depth) {
            return depth == 0 ? collected : hasCollected(depth - step);
        }
    }

    @Uninterruptible
    static boolean spin(int rounds) {
        entered = true;
        for (int round = 0; round < rounds; round++)
            if (Late.hasCollected(2)) return true;
        return false;
    }

    static boolean spinInterruptibly() {
        entered = true;
        while (!collected) sink = null;
        return true;
    }

    /** Whether a collection that another thread asks for happens while {@code body} runs. */
    static boolean isInterrupted(BooleanSupplier body) throws InterruptedException {
        entered = collected = false;
        Thread collector = new Thread(() -> {
            while (!entered) Thread.yield();
            System.gc();
            collected = true;
        });
        collector.start();
        boolean result = body.getAsBoolean();
        collector.join();
        return result;
    }

    @Uninterruptible static void allocates() { sink = new int[1]; }
    @Uninterruptible static void throwsOne() { throw PREPARED; }
    @Uninterruptible static void locks() { synchronized (PREPARED) { sink = null; } }
    @Uninterruptible static synchronized void isSynchronized() {}
    @Uninterruptible static void callsOut() { Thread.yield(); }
    @Uninterruptible static void callsOneThatAllocates() { sink = "ran"; allocates(); }
    @Uninterruptible static void concatenates(int value) { sink = "" + value; }
    @Uninterruptible static void catches(int value) { try { value /= value; } catch (RuntimeException _) { sink = null; } }
    @Uninterruptible static void dispatches(Uninterrupted receiver) { receiver.overridable(); }
    @Uninterruptible static native void isNative();
    @Uninterruptible void overridable() {}

    static void refused(Check.Action call, String reason) {
        for (int time = 0; time < 2; time++) Check.contains(Check.fails(VerifyError.class, call).getMessage(), reason);
    }

    @Uninterruptible
    static int risky(int[] numbers, int index, int divisor, Object text) {
        sink = (String) text;
        return numbers[index] / divisor;
    }

    @Uninterruptible
    static int recurse(int depth) {
        return recurse(depth + 1) + 1;
    }

    static void fail(String way) {
        try {
            switch (way) {
                case "null" -> risky(null, 0, 1, "");
                case "index" -> risky(new int[1], 1, 1, "");
                case "division" -> risky(new int[1], 0, 0, "");
                case "cast" -> risky(new int[1], 0, 1, PREPARED);
                default -> recurse(0);
            }
        } finally {
            System.out.println("went on");
        }
    }

    public static void main(String[] args) throws Exception {
        for (int round = 0; round < Check.HOT; round++) Check.equal(round, risky(new int[] {2 * round}, 0, 2, ""));
        if (args.length > 0) fail(args[0]);

        Check.that(isInterrupted(Uninterrupted::spinInterruptibly));
        Check.that(!isInterrupted(() -> spin(30_000_000)));

        refused(Uninterrupted::allocates, "@Uninterruptible method 'void Uninterrupted.allocates()' allocates (line ");
        refused(Uninterrupted::throwsOne, "' throws");
        refused(Uninterrupted::locks, "' locks");
        refused(Uninterrupted::isSynchronized, "' locks");
        refused(Uninterrupted::callsOut, "calls 'void java.lang.Thread.yield()', which is interruptible");
        refused(Uninterrupted::callsOneThatAllocates, "allocates()' allocates");
        Check.that(sink != "ran");
        refused(() -> concatenates(1), "uses invokedynamic");
        refused(() -> catches(1), "catches exceptions");
        refused(() -> dispatches(null), "overridable()', which can be overridden");
        refused(Uninterrupted::isNative, "is native");

        // No class file for the annotation is on any path.
        Check.that(Uninterrupted.class.getDeclaredMethod("locks").isAnnotationPresent(Uninterruptible.class));
        Check.equal(RetentionPolicy.RUNTIME, Uninterruptible.class.getAnnotation(Retention.class).value());
        Check.equal(new Object[] {ElementType.METHOD}, Uninterruptible.class.getAnnotation(Target.class).value());
        Check.done();
    }
}
