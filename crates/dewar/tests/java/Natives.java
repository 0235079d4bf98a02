import java.nio.ByteBuffer;

/** JNI in both directions. The property {@code library} names the build of natives.c. */
public class Natives {
    static double staticField = 1.5;
    long field = 10;
    String text;

    Natives(String text) {
        this.text = text;
    }

    static native int add(int a, int b);
    static native long add(long a, long b);
    static native int registered(int value);
    static native void missing();
    static native byte narrow(int value);
    static native double spill(int a, long b, float c, double d, byte e, char f, short g, boolean h, String i, double j,
        double k, double l, double m, double n, double o, float p, int q, Object r);
    synchronized native boolean updateFields();
    static native String strings(String text);
    static native int[] arrays(int[] numbers, Object[] objects);
    native double callBack();
    static native Natives construct();
    static native void exceptions(Runnable thrower);
    static native boolean references(Object object);
    static native boolean handOverHand(Object object, int steps);
    static native boolean leaveFrameOpen(int depth);
    static native int sumBuffer(ByteBuffer buffer);
    static native boolean runOnNativeThread(Runnable action);
    /** Leaves an exception pending. */
    static native void runThroughC(Runnable action);

    double target(byte a, char b, int c, long d, float e, double f, String g) {
        Check.that(a == -1 && b == 0xFFFF && c == 3 && d == 1L << 40 && e == 0.5f && f == 0.25 && g.equals("g"));
        StackTraceElement caller = new Throwable().getStackTrace()[1];
        Check.that(caller.isNativeMethod() && caller.getMethodName().equals("callBack"));
        System.gc();
        return field;
    }

    boolean isLocked() {
        return Thread.holdsLock(this);
    }

    @SuppressWarnings("restricted")
    public static void main(String[] args) {
        System.load(System.getProperty("library"));
        for (int round = 0; round < Check.HOT; round++) {
            Check.equal(round - 1, add(round, -1));
            Check.equal((1L << 40) + round, add(1L << 40, round));
            Check.equal(-round, registered(round));
            Check.equal((byte) round, narrow(round));
            Check.equal(0.5 + round,
                spill(round, 1L << 40, 3, 4, (byte) -5, '\uFFFF', (short) -7, true, "nine", 10, 11, 12, 13, 14, 15, 16,
                    17, null));
        }
        Check.fails(UnsatisfiedLinkError.class, Natives::missing);

        Natives object = construct();
        Check.equal("made", object.text);
        Check.that(object.updateFields() && !object.isLocked());
        Check.that(object.field == 11 && staticField == 3 && object.text == null);
        Check.equal(33.0, object.callBack());
        Check.equal("\0é😀|é", strings("\0é😀"));

        int[] numbers = {1, 2, 3};
        Object[] objects = {"first", null};
        Check.equal(new int[] {20, 3}, arrays(numbers, objects));
        Check.equal(new int[] {-1, 20, 3}, numbers);
        Check.equal("first", objects[1]);

        Throwable thrown = Check.fails(IllegalStateException.class, () -> exceptions(() -> Check.that(false)));
        Check.equal("caught all three", thrown.getMessage());
        Check.that(references(new Object()));
        Check.that(handOverHand(new Object(), 4_500_000));
        Check.that(leaveFrameOpen(2));
        Check.equal(6, sumBuffer(ByteBuffer.allocateDirect(3).put(new byte[] {1, 2, 3})));

        Thread[] attached = {null};
        Check.that(runOnNativeThread(() -> attached[0] = Thread.currentThread()));
        Check.that(attached[0].getName().equals("attached") && !attached[0].isAlive());
        Check.done();
    }
}
