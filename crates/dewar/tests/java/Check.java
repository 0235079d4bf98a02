import java.util.Arrays;
import java.util.Objects;
import java.util.function.BooleanSupplier;

/** What the test programs check with. A failed check throws; a program that passes ends by calling {@link #done}. */
public final class Check {
    /** Enough repetitions for the optimizer to take a method. {@code -Dhot=N} changes it. */
    public static final int HOT = Integer.getInteger("hot", 30_000);

    private static volatile int zero;

    private Check() {}

    public interface Action {
        void run() throws Throwable;
    }

    public static void that(boolean condition) {
        if (!condition) throw new AssertionError();
    }

    public static void equal(long expected, long actual) {
        if (expected != actual) throw mismatch(expected, actual);
    }

    /** Tells 0.0 from -0.0, and takes all NaNs as equal. */
    public static void equal(double expected, double actual) {
        if (Double.doubleToLongBits(expected) != Double.doubleToLongBits(actual)) throw mismatch(expected, actual);
    }

    public static void equal(Object expected, Object actual) {
        if (!Objects.deepEquals(expected, actual)) throw mismatch(expected, actual);
    }

    public static void contains(String text, String part) {
        if (text == null || !text.contains(part)) throw mismatch(part, text);
    }

    /** Runs an action that must throw exactly this class. */
    public static <T extends Throwable> T fails(Class<T> expected, Action action) {
        try {
            action.run();
        } catch (Throwable thrown) {
            if (thrown.getClass() == expected) return expected.cast(thrown);
            throw (AssertionError) mismatch(expected, thrown).initCause(thrown);
        }
        throw mismatch(expected, "no exception");
    }

    /** Waits for something that another thread does. */
    public static void eventually(BooleanSupplier condition) throws InterruptedException {
        for (int waited = 0; !condition.getAsBoolean(); waited++) {
            if (waited == 20_000) throw new AssertionError("timed out");
            Thread.sleep(1);
        }
    }

    /** Collects until the condition holds. */
    public static void afterCollections(BooleanSupplier condition) throws InterruptedException {
        for (int collections = 0; !condition.getAsBoolean(); collections++) {
            if (collections == 200) throw new AssertionError("not after 200 collections");
            System.gc();
            Thread.sleep(collections);
        }
    }

    /** Returns the value in a way that no compiler can fold. */
    public static int opaque(int value) {
        return value + zero;
    }

    public static void done() {
        System.out.println("ok");
    }

    private static AssertionError mismatch(Object expected, Object actual) {
        StringBuilder message = new StringBuilder("expected ").append(Arrays.deepToString(new Object[] {expected}));
        return new AssertionError(message.append(", got ").append(Arrays.deepToString(new Object[] {actual})));
    }
}
