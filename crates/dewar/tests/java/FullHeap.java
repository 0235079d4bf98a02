/**
 * Optimized code is left while the heap has no room for the objects that it removed, and its handlers still run. Runs
 * with an 8 MB heap. HotSpot passes only without escape analysis.
 */
public class FullHeap {
    record Node(Node next) {}

    static final Object LOCK = new Object();
    static Node kept;
    static int failures;
    static long finished;

    static void fill() {
        for (Node before = new Node(null); kept != before; ) {
            before = kept;
            try {
                while (true) kept = new Node(kept);
            } catch (OutOfMemoryError expected) {
                failures++;
            }
        }
    }

    static long leaveByException(boolean rare) {
        long[] removed = new long[16];
        synchronized (LOCK) {
            try {
                removed[3]++;
                do kept = new Node(kept); while (rare);
            } catch (OutOfMemoryError expected) {
                return -removed[3];
            }
        }
        return removed[3];
    }

    static long leaveByTrap(boolean rare) {
        long[] removed = new long[16];
        synchronized (LOCK) {
            removed[3]++;
            try {
                while (rare) kept = new Node(kept);
            } finally {
                finished += removed[3];
            }
        }
        return removed[3];
    }

    public static void main(String[] args) {
        for (int round = 0; round < 30_000; round++) {
            Check.that(leaveByException(false) + leaveByTrap(false) == 2);
            kept = null;
        }
        finished = 0;
        fill();
        long caught = leaveByException(true);
        try {
            leaveByTrap(true);
        } catch (OutOfMemoryError expected) {
            kept = null;
        }
        Check.that(caught == -1 && finished == 1 && failures > 0);
        Check.that(!Thread.holdsLock(LOCK));
        Check.done();
    }
}
