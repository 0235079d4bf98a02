/** IEEE 754 as Java has it: signed zeros, NaN in comparisons, subnormals and remainders. */
public class FloatingPoint {
    static final double NAN = Double.NaN, INFINITY = Double.POSITIVE_INFINITY;

    /** Rows of a, b, a + b, a - b, a * b, a / b and a % b, all folded by javac. */
    static final double[][] DOUBLES = {
        {0.0, -0.0, 0.0, 0.0, -0.0, NAN, NAN},
        {-0.0, -0.0, -0.0, 0.0, 0.0, NAN, NAN},
        {-1, 0.0, -1, -1, -0.0, -INFINITY, NAN},
        {-4, 2, -2, -6, -8, -2, -0.0},
        {5.5, -2, 3.5, 7.5, -11, -2.75, 1.5},
        {0.1, 0.2, 0.1 + 0.2, 0.1 - 0.2, 0.1 * 0.2, 0.5, 0.1},
        {3, INFINITY, INFINITY, -INFINITY, INFINITY, 0.0, 3},
        {INFINITY, INFINITY, INFINITY, NAN, INFINITY, NAN, NAN},
        {NAN, 1, NAN, NAN, NAN, NAN, NAN},
        {1e308, 3, 1e308, 1e308, INFINITY, 1e308 / 3, 1e308 % 3},
        {4.9e-324, 0.5, 0.5, -0.5, 0.0, 9.9e-324, 4.9e-324},
        {0x1p53, 1, 0x1p53, 0x1p53 - 1, 0x1p53, 0x1p53, 0.0},
    };
    static final float[][] FLOATS = {
        {-0f, 0f, 0f, -0f, -0f, Float.NaN, Float.NaN},
        {-5.5f, 2, -3.5f, -7.5f, -11, -2.75f, -1.5f},
        {0.1f, 0.3f, 0.1f + 0.3f, 0.1f - 0.3f, 0.1f * 0.3f, 0.1f / 0.3f, 0.1f},
        {0x1p24f, 1, 0x1p24f, 0x1p24f - 1, 0x1p24f, 0x1p24f, 0f},
        {3e38f, 7, 3e38f, 3e38f, Float.POSITIVE_INFINITY, 3e38f / 7, 3e38f % 7},
        {1.4e-45f, 0.5f, 0.5f, -0.5f, 0f, 2.8e-45f, 1.4e-45f},
    };

    static void operators(double[] row) {
        Check.equal(row[2], row[0] + row[1]);
        Check.equal(row[3], row[0] - row[1]);
        Check.equal(row[4], row[0] * row[1]);
        Check.equal(row[5], row[0] / row[1]);
        Check.equal(row[6], row[0] % row[1]);
    }

    static void operators(float[] row) {
        Check.equal(row[2], row[0] + row[1]);
        Check.equal(row[3], row[0] - row[1]);
        Check.equal(row[4], row[0] * row[1]);
        Check.equal(row[5], row[0] / row[1]);
        Check.equal(row[6], row[0] % row[1]);
    }

    /** One bit for each of <, <=, ==, !=, >= and >, and two for negated tests. */
    static int compare(double a, double b) {
        return (a < b ? 1 : 0) | (a <= b ? 2 : 0) | (a == b ? 4 : 0) | (a != b ? 8 : 0) | (a >= b ? 16 : 0)
            | (a > b ? 32 : 0) | (!(a < b) ? 64 : 0) | (!(a > b) ? 128 : 0);
    }

    static int compare(float a, float b) {
        return (a < b ? 1 : 0) | (a <= b ? 2 : 0) | (a == b ? 4 : 0) | (a != b ? 8 : 0) | (a >= b ? 16 : 0)
            | (a > b ? 32 : 0) | (!(a < b) ? 64 : 0) | (!(a > b) ? 128 : 0);
    }

    static final double[][] COMPARISONS = {
        {1, 2, 0b1000_1011}, {2, 1, 0b0111_1000}, {0.0, -0.0, 0b1101_0110},
        {NAN, 1, 0b1100_1000}, {1, NAN, 0b1100_1000}, {NAN, NAN, 0b1100_1000},
    };

    /** Identities that hold for real numbers but not for these values. */
    static void falseIdentities(double negativeZero, double nan, double infinity, double large) {
        Check.equal(0.0, negativeZero + 0.0);
        Check.equal(0.0, -negativeZero);
        Check.equal(-0.0, -(negativeZero + 0.0));
        Check.equal(0.0, 0.0 - (negativeZero + 0.0));
        Check.equal(-0.0, negativeZero * 0.0);
        Check.equal(NAN, infinity * 0.0);
        Check.equal(NAN, infinity - infinity);
        Check.equal(NAN, infinity / infinity);
        Check.that(nan != nan);
        Check.equal(0.0, large + 1 - large);
        Check.equal(0.3, (negativeZero + 3) / 10);
        Check.equal(1.0, nan < 1 ? nan : 1);
        Check.equal(0.0, negativeZero < 0.0 ? negativeZero : 0.0);
        // A fused multiply and add would give 2^-54.
        Check.equal(0.0, (negativeZero + 0.1) * 10 - 1);
        Check.equal(-0f, -((float) negativeZero + 0f));
    }

    public static void main(String[] args) {
        double[] special = {-0.0, NAN, INFINITY, 1e17};
        for (int round = 0; round < Check.HOT; round++) {
            operators(DOUBLES[round % DOUBLES.length]);
            operators(FLOATS[round % FLOATS.length]);
            double[] row = COMPARISONS[round % COMPARISONS.length];
            Check.equal((int) row[2], compare(row[0], row[1]));
            Check.equal((int) row[2], compare((float) row[0], (float) row[1]));
            Check.equal(0b1100_1000, compare(NAN, 0));
            falseIdentities(special[0], special[1], special[2], special[3]);
            falseIdentities(-0.0, NAN, INFINITY, 1e17);
        }
        Check.equal("0.1 1.0E10 4.9E-324", new StringBuilder().append(0.1).append(' ').append(1e10f).append(' ')
            .append(Double.parseDouble("3e-324")).toString());
        Check.done();
    }
}
