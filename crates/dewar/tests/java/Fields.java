/** Instance and static fields of every type, hiding, aliasing and cloning. */
public class Fields {
    static class Base implements Cloneable {
        byte small;
        long wide;
        Object first;
        int hidden = 1;

        Base copy() throws CloneNotSupportedException {
            return (Base) clone();
        }
    }

    /** Its small fields can fill the gaps that the base class leaves. */
    static class Derived extends Base {
        boolean flag;
        char letter;
        short half;
        float single;
        double real;
        Object second;
        int hidden = 2;
        volatile long sequence;
    }

    interface Constants {
        Object INHERITED = new Object();
    }

    static class Statics implements Constants {
        static boolean flag;
        static byte small;
        static char letter;
        static short half;
        static int count;
        static long wide;
        static float single;
        static volatile double real;
        static Object reference;
    }

    static class MoreStatics extends Statics {}

    static Derived filled(int seed) {
        Derived object = new Derived();
        Check.that(object.small == 0 && object.wide == 0 && object.second == null && !object.flag && object.real == 0);
        object.wide = -1L << seed;
        object.half = (short) -seed;
        object.letter = (char) -seed;
        object.flag = true;
        object.small = (byte) seed;
        object.single = seed;
        object.real = -seed;
        object.first = object.second = "text";
        object.sequence += seed;
        return object;
    }

    static void checkFilled(Derived object, int seed) {
        Check.equal(-1L << seed, object.wide);
        Check.equal((short) -seed, object.half);
        Check.equal((char) -seed, object.letter);
        Check.equal((byte) seed, object.small);
        Check.equal((float) seed, object.single);
        Check.equal((double) -seed, object.real);
        Check.equal(seed, object.sequence);
        Check.that(object.flag && object.first == "text" && object.second == "text");
        Check.equal(12, ((Base) object).hidden * 10 + object.hidden);
    }

    static void setStatics(int seed) {
        Statics.wide = (long) seed << 32;
        Statics.half = (short) -seed;
        Statics.letter = (char) -seed;
        Statics.small = (byte) seed;
        Statics.flag = seed % 2 == 0;
        Statics.single = seed;
        Statics.real = seed;
        Statics.reference = new int[] {seed};
        MoreStatics.count++;
    }

    static void checkStatics(int seed) {
        Check.that(
            Statics.wide == (long) seed << 32 && Statics.half == (short) -seed && Statics.letter == (char) -seed);
        Check.that(Statics.small == (byte) seed && Statics.flag == (seed % 2 == 0) && Statics.count == seed + 1);
        Check.that(Statics.single == seed && Statics.real == seed && ((int[]) Statics.reference)[0] == seed);
        Check.that(MoreStatics.INHERITED == Constants.INHERITED);
    }

    /** A store through another name, and then a call, each end the reuse of a load. */
    static long reloaded(Base a, Base b) {
        a.wide = 1;
        long before = a.wide;
        b.wide = 2;
        long afterStore = a.wide;
        recursivelyAdd(b, 3);
        return before * 100 + afterStore * 10 + a.wide;
    }

    static void recursivelyAdd(Base object, int count) {
        if (count == 0) return;
        object.wide++;
        recursivelyAdd(object, count - 1);
    }

    static long sumWhileWriting(Base read, Base written) {
        long sum = read.wide = 0;
        for (int i = 0; i < 4; i++) {
            sum += read.wide;
            written.wide = i + 1;
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        Base a = new Base(), b = new Base();
        for (int round = 0; round < Check.HOT; round++) {
            Derived object = filled(round);
            checkFilled(object, round);
            checkFilled((Derived) object.copy(), round);
            setStatics(round);
            checkStatics(round);
            Check.equal(111, reloaded(a, b));
            Check.equal(125, reloaded(a, a));
            Check.equal(6, sumWhileWriting(a, a) + sumWhileWriting(a, b));
        }
        Check.fails(NullPointerException.class, () -> reloaded(a, null));
        Check.equal(1, a.wide);
        Check.fails(CloneNotSupportedException.class, () -> new Fields().clone());
        synchronized (a) {
            Check.that(!Thread.holdsLock(a.copy()));
        }
        Check.done();
    }
}
