/** The corners of JNI. The property {@code library} names the build of native_edges.c. */
public class NativeEdges {
    static class Parent {
        Parent(int unused) {}

        String name() {
            return "parent";
        }
    }

    static class Child extends Parent {
        Child() {
            super(0);
        }

        @Override
        String name() {
            return "child";
        }
    }

    /** Returns the line of the first check that fails, or 0. */
    static native int checkLookups(Object child);
    static native int checkReferences(Object object);
    static native int checkText(String latin, String wide);
    static native void flushToZero(Runnable action);
    static native boolean truth(int bits);
    static native char character(int bits);
    static native Object pick(int index, Object a, Object b, Object c, Object d, Object e, Object f, Object g);
    static synchronized native Object whileLocked(Runnable action);
    synchronized native void deleteReceiver();
    static synchronized native void absent();
    static native void runWhileThrowing(Runnable action);
    static native int rebound();
    static native void rebind(int version);
    static native boolean holdCritical(int[] numbers);
    static native boolean keepsReading(Integer box, int value);

    static void checkSubnormal() {
        Check.equal(1L << 51, Double.doubleToRawLongBits(Double.MIN_NORMAL / Check.opaque(2)));
    }

    @SuppressWarnings("restricted")
    public static void main(String[] args) {
        System.load(System.getProperty("library"));
        Check.equal(0, checkLookups(new Child()));
        Check.equal(0, checkReferences(new Object()));
        Check.equal(0, checkText("a\0é", "€x"));

        flushToZero(NativeEdges::checkSubnormal);
        // HotSpot leaves the mode as C set it, unless it is given -XX:+RestoreMXCSROnJNICalls.
        checkSubnormal();

        Check.equal(null, whileLocked(() -> Check.that(Thread.holdsLock(NativeEdges.class))));
        Check.fails(AssertionError.class, () -> whileLocked(() -> Check.that(false)));
        Check.fails(UnsatisfiedLinkError.class, NativeEdges::absent);
        int[] steps = {0};
        Check.fails(ArithmeticException.class, () -> runWhileThrowing(() -> steps[0] = truth(1) ? 1 : -1));
        // On HotSpot, the call is cut short at some point.
        Check.that(steps[0] == 1 || !System.getProperty("java.vm.vendor").equals("Dewar"));
        NativeEdges receiver = new NativeEdges();
        receiver.deleteReceiver();
        Check.that(!Thread.holdsLock(NativeEdges.class) && !Thread.holdsLock(receiver));

        for (int version : new int[] {1, 2, 0, 1}) {
            rebind(version);
            if (version == 0) {
                Check.fails(UnsatisfiedLinkError.class, NativeEdges::rebound);
            } else {
                Check.equal(version, rebound());
            }
        }
        callWhileCollecting();
        Check.done();
    }

    static void callWhileCollecting() {
        Thread collector = Thread.ofPlatform().daemon().start(() -> {
            for (int round = 0; round < 50; round++) {
                System.gc();
                Thread.yield();
            }
        });
        for (int round = 0; round < Check.HOT || collector.isAlive(); round++) {
            Object[] all = {new Object(), null, "c", new int[1], new Object(), null, new Object()};
            int index = round % all.length;
            Check.that(all[index] == pick(index, all[0], all[1], all[2], all[3], all[4], all[5], all[6]));
            Check.that(truth(0x7702) && !truth(0x7700) && character(-1) == 0xFFFF);
            int[] numbers = {round};
            Check.that(holdCritical(numbers) && numbers[0] == round + 1 && keepsReading(1000 + round, 1000 + round));
        }
    }
}
