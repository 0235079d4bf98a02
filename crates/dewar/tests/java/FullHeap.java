/**
 * Optimized code is left while the heap has no room for the objects that it removed, and its handlers still run. Runs
 * with an 8 MB heap. HotSpot passes only without escape analysis.
 */
public class FullHeap {
    record Node(Node next) {}

    static final Object LOCK = new Object();
    static Node kept;
    static long finished;

    /** Tells whether the heap has run out, and will again at once. */
    static boolean fill(int nodes) {
        for (int failures = 0; failures < 8; failures++) {
            try {
                for (int node = 0; node < nodes; node++) kept = new Node(kept);
                return false;
            } catch (OutOfMemoryError expected) {
                continue;
            }
        }
        return true;
    }

    static long leaveByException(int nodes) {
        long[] removed = new long[16];
        synchronized (LOCK) {
            try {
                removed[3]++;
                for (int node = 0; node < nodes; node++) kept = new Node(kept);
            } catch (OutOfMemoryError expected) {
                return -removed[3];
            }
        }
        return removed[3];
    }

    static long leaveByTrap(int nodes) {
        long[] removed = new long[16];
        synchronized (LOCK) {
            try {
                removed[3]++;
                if (fill(nodes)) return -removed[3];
            } finally {
                finished += removed[3];
            }
        }
        return removed[3];
    }

    public static void main(String[] args) {
        for (int round = 0; round < 30_000; round++) {
            Check.that(leaveByException(round % 3) + leaveByTrap(round % 3) == 2);
            kept = null;
        }
        long caught = leaveByException(Integer.MAX_VALUE);
        kept = null;
        long trapped = leaveByTrap(Integer.MAX_VALUE);
        kept = null;
        Check.that(caught == -1 && trapped == -1 && finished == 30_001);
        Check.that(!Thread.holdsLock(LOCK));
        Check.done();
    }
}
