/** The Java half of the suite's {@code crossings} tests, which supply the native methods. */
public class Crossings {
    int base;

    static native long noArguments();
    native double mix(int a, Object b, double c);
    static native void raise(Object exception);
    static native long framePointer();
    static native int inspect(long frame);
    static native int controlWordInLeaf(int a, int b, int c, int d, int e, int f, int g);
    static native int controlWordInAttempt();
    static native boolean sleepInLeaf();

    static long callNoArguments() {
        return noArguments() + 1;
    }

    double callMix(int a, Object b, double c) {
        return mix(a, b, c) + base;
    }

    static Object passOn(Throwable exception, boolean catches) throws Throwable {
        try {
            raise(exception);
            return null;
        } catch (Throwable caught) {
            if (catches) return caught;
            throw caught;
        }
    }

    static boolean callSleepInLeaf() {
        return sleepInLeaf();
    }

    static int framed(Object reference, int number, long wide) {
        return inspect(framePointer());
    }

    /** Right only with Java's control word. */
    static double afterShortcuts(int[] words, double one, double tiny) {
        words[0] = controlWordInLeaf(0, 0, 0, 0, 0, 0, 1 << 16);
        double first = one + tiny;
        words[1] = controlWordInAttempt();
        return first - one + (one + tiny - one);
    }
}
