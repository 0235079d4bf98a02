import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/**
 * Optimized code is left while the heap has no room for the objects that it removed, and its handlers still run. Runs
 * with an 8 MB heap. HotSpot passes only without escape analysis.
 */
public class FullHeap {
    record Node(Node next) {}

    static final Object LOCK = new Object();
    /** Not a constant, so that the caller stays optimized while the heap fills. */
    static MethodHandle fill;
    static Node kept;
    static long finished;

    static boolean fill(boolean isWanted) {
        for (Node before = new Node(null); isWanted && kept != before; ) {
            before = kept;
            try {
                while (true) kept = new Node(kept);
            } catch (OutOfMemoryError expected) {
                continue;
            }
        }
        return isWanted;
    }

    static long leaveByException(boolean rare) throws Throwable {
        long[] removed = new long[16];
        synchronized (LOCK) {
            try {
                removed[3]++;
                boolean _ = (boolean) fill.invokeExact(rare);
                kept = new Node(new Node(new Node(kept)));
            } catch (OutOfMemoryError expected) {
                return -removed[3];
            }
        }
        return removed[3];
    }

    static long leaveByTrap(boolean rare) throws Throwable {
        long[] removed = new long[16];
        synchronized (LOCK) {
            try {
                removed[3]++;
                if ((boolean) fill.invokeExact(rare)) return -removed[3];
            } finally {
                finished += removed[3];
            }
        }
        return removed[3];
    }

    public static void main(String[] args) throws Throwable {
        fill = MethodHandles.lookup().findStatic(FullHeap.class, "fill", MethodType.methodType(boolean.class, boolean.class));
        for (int round = 0; round < 30_000; round++) {
            Check.that(leaveByException(false) + leaveByTrap(false) == 2);
            kept = null;
        }
        long caught = leaveByException(true);
        kept = null;
        long trapped = leaveByTrap(true);
        kept = null;
        Check.that(caught == -1 && trapped == -1 && finished == 30_001);
        Check.that(!Thread.holdsLock(LOCK));
        Check.done();
    }
}
