import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Method;

/** Calls with more arguments than there are registers, of every kind, by every route. */
public class ManyArguments {
    public interface Mixer {
        double mix(int a, long b, float c, double d, String e, byte f, char g, short h, boolean i, long j, double k,
            float l, int[] m, double n, double o, double p, double q, double r, double s, float t, String u, int v);
    }

    static class Weigher implements Mixer {
        @Override
        public synchronized double mix(int a, long b, float c, double d, String e, byte f, char g, short h, boolean i,
            long j, double k, float l, int[] m, double n, double o, double p, double q, double r, double s, float t,
            String u, int v) {
            if (v % 10_000 == 0) System.gc();
            Check.that(a == -1 && b == 1L << 40 && c == 3 && d == 4 && e.length() == 1 && f == -6 && g == 0xFFFF);
            Check.that(h == -8 && i && j == -10 && k == 11 && l == 12 && m[0] == 13 && n == 14 && o == 15 && p == 16);
            Check.that(q == 17 && r == 18 && s == 19 && t == 20 && u.length() == 2);
            return v + 0.5;
        }
    }

    /** Every argument changes place in each call, so the moves between registers form cycles. */
    static long rotate(int turns, long a, long b, long c, long d, long e, long f, long g, long h, long i) {
        if (turns > 0) return rotate(turns - 1, b, c, d, e, f, g, h, i, a);
        return (((((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e) * 10 + f) * 10 + g) * 10 + h) * 10 + i;
    }

    static double rotate(int turns, double a, double b, double c, double d, double e, double f, double g, double h,
        double i) {
        if (turns > 0) return rotate(turns - 1, b, c, d, e, f, g, h, i, a);
        return (((((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e) * 10 + f) * 10 + g) * 10 + h) * 10 + i;
    }

    static final long[] ROTATED = {123456789, 234567891, 345678912, 456789123, 567891234};
    static final Method METHOD = Mixer.class.getMethods()[0];
    static final MethodHandle HANDLE;

    static {
        try {
            HANDLE = MethodHandles.lookup().unreflect(METHOD);
        } catch (IllegalAccessException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    static void routes(Mixer mixer, int v) throws Throwable {
        Check.equal(v + 0.5,
            mixer.mix(-1, 1L << 40, 3, 4, new String("e"), (byte) -6, '\uFFFF', (short) -8, true, -10, 11, 12,
                new int[] {13}, 14, 15, 16, 17, 18, 19, 20, new String("uu"), v));
        Check.equal(v + 0.5,
            (double) HANDLE.invokeExact(mixer, -1, 1L << 40, 3f, 4d, "e", (byte) -6, '\uFFFF', (short) -8, true, -10L,
                11d, 12f, new int[] {13}, 14d, 15d, 16d, 17d, 18d, 19d, 20f, "uu", v));
        Check.equal(v + 0.5, (double) METHOD.invoke(mixer, -1, 1L << 40, 3f, 4d, "e", (byte) -6, '\uFFFF', (short) -8,
            true, -10L, 11d, 12f, new int[] {13}, 14d, 15d, 16d, 17d, 18d, 19d, 20f, "uu", v));
    }

    public static void main(String[] args) throws Throwable {
        Mixer direct = new Weigher(), forwarding = direct::mix;
        for (int round = 0; round < Check.HOT; round++) {
            routes(round % 2 == 0 ? forwarding : direct, round);
            Check.equal(ROTATED[round % 5], rotate(round % 5, 1, 2, 3, 4, 5, 6, 7, 8, 9));
            Check.equal((double) ROTATED[round % 5], rotate(round % 5, 1.0, 2, 3, 4, 5, 6, 7, 8, 9));
        }
        Check.done();
    }
}
