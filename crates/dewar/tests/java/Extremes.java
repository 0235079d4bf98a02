import java.util.SplittableRandom;

/** Each spelling of a minimum and a maximum. The suite also reads the code of the methods whose names start with "as". */
public class Extremes {
    static int asIntCall(int a, int b) { return Math.min(a, b); }
    static long asLongCall(long a, long b) { return Math.max(a, b); }
    static int asIntTernary(int a, int b) { return a < b ? a : b; }
    static int asMirroredTernary(int a, int b) { return a >= b ? b : a; }
    static long asLongTernary(long a, long b) { return a > b ? a : b; }
    static int asConstantTernary(int a) { return a < 0 ? 0 : a; }
    static int asIntIf(int a, int b) { if (b <= a) a = b; return a; }
    static long asLongIf(long a, long b) { if (a < b) a = b; return a; }
    static int asEarlyReturn(int a, int b) { if (a < b) return a; return b; }
    static int asBiasedIf(int a, int b) { if (b > a) a = b; return a; }
    static int asChainedCalls(int a, int b, int c) { return Math.min(Math.min(a, b), c); }
    static int asNestedTernaries(int a, int b, int c) { return a < b ? (a < c ? a : c) : (b < c ? b : c); }
    static long asChainedIfs(long a, long b, long c) { if (b > a) a = b; if (c > a) a = c; return a; }
    static int asElements(int[] pair) { return pair[0] < pair[1] ? pair[0] : pair[1]; }
    static int asOtherDiamond(int a, int b) { return (a & 1) == 0 ? b + 3 : b ^ a; }
    static double floatMinimum(double a, double b) { return Math.min(a, b); }
    static float floatMaximum(float a, float b) { return Math.max(a, b); }
    static int biasedDiamond(int a, int b) { return (a & 63) == 0 ? b + 3 : b ^ a; }

    /** With no comparison, for operands that leave room to subtract. */
    static long least(long a, long b) {
        return b + (a - b & a - b >> 63);
    }

    public static void main(String[] args) {
        SplittableRandom random = new SplittableRandom(1);
        for (int round = 0; round < Check.HOT; round++) {
            int a = random.nextInt(), b = round % 50 == 0 ? a : random.nextInt(), c = random.nextInt();
            long x = random.nextLong() >> 2, y = random.nextLong() >> 2, z = random.nextLong() >> 2;
            long[] minima = {asIntCall(a, b), asIntTernary(a, b), asMirroredTernary(a, b), asIntIf(a, b),
                asEarlyReturn(a, b), asElements(new int[] {a, b}), (long) floatMinimum(a, b)};
            for (long minimum : minima) Check.equal(least(a, b), minimum);
            for (long maximum : new long[] {asLongCall(x, y), asLongTernary(x, y), asLongIf(x, y)})
                Check.equal(-least(-x, -y), maximum);
            Check.equal(a - least(a, 0), asConstantTernary(a));
            Check.equal(round % 200 == 0 ? 9 : 5, asBiasedIf(5, round % 200 == 0 ? 9 : 1));
            Check.equal(least(least(a, b), c), asChainedCalls(a, b, c));
            Check.equal(least(least(a, b), c), asNestedTernaries(a, b, c));
            Check.equal(-least(least(-x, -y), -z), asChainedIfs(x, y, z));
            Check.equal((b + 3) * (~a & 1) + (b ^ a) * (a & 1), asOtherDiamond(a, b));
            Check.equal(a % 64 == 0 ? b + 3 : b ^ a, biasedDiamond(a, b));
            Check.equal((float) -least(-x, -y), floatMaximum(x, y));
        }
        Check.done();
    }
}
