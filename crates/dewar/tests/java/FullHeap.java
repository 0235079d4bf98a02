/** Optimized code is left while the heap has no room for the objects that it removed. Runs with an 8 MB heap. */
public class FullHeap {
    record Node(Node next) {}

    static final Object LOCK = new Object();
    static Node kept;
    static int failures;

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
                kept = new Node(kept);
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
            if (rare) kept = new Node(kept);
        }
        return removed[3];
    }

    interface Leaver {
        long leave(boolean rare);
    }

    static boolean runsOutOfMemory(Leaver leaver) {
        try {
            return leaver.leave(true) < 0;
        } catch (OutOfMemoryError expected) {
            return true;
        }
    }

    public static void main(String[] args) {
        Leaver byException = FullHeap::leaveByException;
        Leaver byTrap = FullHeap::leaveByTrap;
        for (int round = 0; round < 30_000; round++) {
            Check.that(leaveByException(false) + leaveByTrap(false) == 2);
            kept = null;
        }
        Check.that(!runsOutOfMemory(rare -> 0));
        fill();
        boolean bothRanOut = runsOutOfMemory(byException) & runsOutOfMemory(byTrap);
        kept = null;
        Check.that(bothRanOut && failures > 0);
        Check.that(!Thread.holdsLock(LOCK));
        Check.done();
    }
}
