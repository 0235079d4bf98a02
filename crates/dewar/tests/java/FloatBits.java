import java.util.SplittableRandom;
import java.util.function.DoubleBinaryOperator;

/** Floating-point results, to the last bit. Each check runs on constants, which fold, and on values that do not. */
public class FloatBits {
    static final long[] DOUBLE_NANS = {
        0x7FF8_0000_0000_0000L, 0xFFF8_0000_0000_0000L, 0x7FF0_0000_0000_0001L, 0x7FF0_0001_0000_0000L, -1L,
    };
    static final int[] FLOAT_NANS = {0x7FC0_0000, 0xFFC0_0000, 0x7F80_0001, 0xFFA0_0000, -1};

    static double hide(double value, long zero) {
        return Double.longBitsToDouble(Double.doubleToRawLongBits(value) + zero);
    }

    static void truncate(double value, long zero, int asInt, long asLong) {
        Check.equal(asInt, (int) hide(value, zero));
        Check.equal(asLong, (long) hide(value, zero));
    }

    static void truncate(float value, long zero, int asInt, long asLong) {
        float hidden = Float.intBitsToFloat(Float.floatToRawIntBits(value) + (int) zero);
        Check.equal(asInt, (int) hidden);
        Check.equal(asLong, (long) hidden);
    }

    static void doubleConversions(long zero) {
        truncate(Double.NaN, zero, 0, 0);
        truncate(Double.POSITIVE_INFINITY, zero, Integer.MAX_VALUE, Long.MAX_VALUE);
        truncate(Double.NEGATIVE_INFINITY, zero, Integer.MIN_VALUE, Long.MIN_VALUE);
        truncate(1e20, zero, Integer.MAX_VALUE, Long.MAX_VALUE);
        truncate(-1e20, zero, Integer.MIN_VALUE, Long.MIN_VALUE);
        truncate(0.0, zero, 0, 0);
        truncate(-0.0, zero, 0, 0);
        truncate(1.5, zero, 1, 1);
        truncate(-3.7, zero, -3, -3);
        truncate(-Double.MIN_VALUE, zero, 0, 0);
        truncate(0x1p31 - 0.5, zero, Integer.MAX_VALUE, Integer.MAX_VALUE);
        truncate(-0x1p31 - 0.5, zero, Integer.MIN_VALUE, Integer.MIN_VALUE);
        truncate(-0x1p31 - 1, zero, Integer.MIN_VALUE, Integer.MIN_VALUE - 1L);
        truncate(0x1p63 - 1024, zero, Integer.MAX_VALUE, Long.MAX_VALUE - 1023);
        truncate(0x1p63, zero, Integer.MAX_VALUE, Long.MAX_VALUE);
        truncate(-0x1p63, zero, Integer.MIN_VALUE, Long.MIN_VALUE);
    }

    static void floatConversions(long zero) {
        truncate(Float.NaN, zero, 0, 0);
        truncate(Float.POSITIVE_INFINITY, zero, Integer.MAX_VALUE, Long.MAX_VALUE);
        truncate(Float.NEGATIVE_INFINITY, zero, Integer.MIN_VALUE, Long.MIN_VALUE);
        truncate(1e20f, zero, Integer.MAX_VALUE, Long.MAX_VALUE);
        truncate(-1e20f, zero, Integer.MIN_VALUE, Long.MIN_VALUE);
        truncate(0f, zero, 0, 0);
        truncate(-0f, zero, 0, 0);
        truncate(-1.5f, zero, -1, -1);
        truncate(0x1p31f - 128, zero, Integer.MAX_VALUE - 127, Integer.MAX_VALUE - 127);
        truncate(0x1p31f, zero, Integer.MAX_VALUE, 1L << 31);
        truncate(-0x1p63f, zero, Integer.MIN_VALUE, Long.MIN_VALUE);
    }

    static void rounding(long zero) {
        Check.equal(2.0, Math.rint(hide(2.3, zero)));
        Check.equal(2.0, Math.rint(hide(2.5, zero)));
        Check.equal(4.0, Math.rint(hide(3.5, zero)));
        Check.equal(4.0, StrictMath.rint(hide(4.5, zero)));
        Check.equal(-2.0, Math.rint(hide(-2.5, zero)));
        Check.equal(-0.0, Math.rint(hide(-0.5, zero)));
        Check.equal(Double.NEGATIVE_INFINITY, Math.rint(hide(Double.NEGATIVE_INFINITY, zero)));
        Check.equal(2.0, (0x1p52 + hide(2.3, zero)) - 0x1p52);
        Check.equal(-2, Math.round(hide(-2.5, zero)));
        Check.equal(3, Math.round(hide(2.5, zero)));
        Check.equal(0, Math.round(hide(0.49999999999999994, zero)));
        Check.equal(0, Math.round((float) hide(0.49999997f, zero)));
        Check.equal(Long.MAX_VALUE, Math.round(hide(1e300, zero)));
    }

    static void remainders(long zero) {
        Check.equal(-1.5, hide(-5.5, zero) % 2);
        Check.equal(-0.0, hide(-4, zero) % 2);
        Check.equal(Double.MAX_VALUE % 0x3p-1074, hide(Double.MAX_VALUE, zero) % 0x3p-1074);
        Check.equal(3e38f % 0x7p-149f, (float) hide(3e38f, zero) % 0x7p-149f);
        Check.equal(Double.NaN, hide(1, zero) % 0.0);
        Check.equal(1.0, hide(1, zero) % Double.POSITIVE_INFINITY);
    }

    /** Each is a little past a tie. A first rounding to more bits would land on the tie, and a second go the wrong way. */
    static void roundsOnce(long zero) {
        Check.equal(1 + 0x1p-52, hide(1, zero) + (0x1p-53 + 0x1p-100));
        Check.equal(0x0.8000000000001p-1022, hide(0x1.0000000000002p-1022, zero) * 0x1.fffffffffffffp-2);
        Check.equal(0x0.0000000000001p-1022, hide(0x1.0000000000001p-537, zero) * 0x1.fffffffffffffp-539);
        Check.equal(0x0.8000000000001p-1022, hide(0x1.0000000000002p-1022, zero) / 0x1.fffffffffffffp0);
        // The x87 unit's registers would hold these products.
        Check.equal(Double.POSITIVE_INFINITY, hide(1e300, zero) * 1e300 / 1e300);
        Check.equal(0.0, hide(1e-300, zero) * 1e-300 * 1e300);
        Check.equal(Float.POSITIVE_INFINITY, (float) hide(1e30f, zero) * 1e30f / 1e30f);
    }

    static void tables(long zero) {
        doubleConversions(zero);
        floatConversions(zero);
        rounding(zero);
        remainders(zero);
        roundsOnce(zero);
    }

    static void constants() {
        Check.equal(0, (int) Double.longBitsToDouble(0x7FF0_0000_0000_0001L));
        Check.equal(0, (long) Float.intBitsToFloat(0xFFA0_0000));
        tables(0);
    }

    /** A minimum or maximum is one of its operands, down to a NaN's bits. */
    static void nans(double wide, float narrow) {
        truncate(wide, 0, 0, 0);
        truncate(narrow, 0, 0, 0);
        for (double result : new double[] {Math.min(wide, 1), Math.min(1, wide), Math.max(wide, 1), Math.max(1, wide)})
            Check.equal(Double.doubleToRawLongBits(wide), Double.doubleToRawLongBits(result));
        Check.equal(Float.floatToRawIntBits(narrow), Float.floatToRawIntBits(Math.max(narrow, -1)));
        Check.equal(Float.floatToRawIntBits(narrow), Float.floatToRawIntBits(Math.min(-1, narrow)));
    }

    /** Mixes the results for operands of every size, many with a product or quotient near the subnormals. */
    static long digest(int count, DoubleBinaryOperator operation) {
        SplittableRandom random = new SplittableRandom(1);
        int[][] exponents = {{0, 0}, {30, -2}, {-520, -505}, {-1020, 3}, {-1030, -1}, {-70, -60}, {-126, 2}, {500, 520}};
        long digest = 0;
        for (int i = 0; i < count; i++) {
            double[] operands = new double[2];
            for (int side = 0; side < 2; side++) {
                long exponent = Math.max(0, 1023 + exponents[i % exponents.length][side] + random.nextInt(-4, 5));
                operands[side] = Double.longBitsToDouble(random.nextLong() & ~(0x7FFL << 52) | exponent << 52);
            }
            digest = 31 * digest + Double.doubleToLongBits(operation.applyAsDouble(operands[0], operands[1]));
        }
        return digest;
    }

    static final DoubleBinaryOperator[] EXACT = {
        (a, b) -> a + b, (a, b) -> a - b, (a, b) -> a * b, (a, b) -> a / b, (a, b) -> a % b,
        (a, b) -> (float) a + (float) b, (a, b) -> (float) a - (float) b, (a, b) -> (float) a * (float) b,
        (a, b) -> (float) a / (float) b, (a, b) -> (float) a % (float) b,
        (a, b) -> (float) Double.doubleToLongBits(a) + (double) Double.doubleToLongBits(b),
        (a, b) -> (float) (int) a - (double) (int) (float) a + (long) (a * 0x1p30),
        (a, b) -> Math.sqrt(a) + (float) Math.sqrt((float) b), (a, b) -> Math.floor(a) + Math.ceil(b) + Math.rint(a),
        Math::min, Math::max,
    };
    /** The digests of {@link #EXACT}, which the Java specification fixes. */
    static final long[] DIGESTS = {
        0x49503E5E70FBC892L, 0x955D634F850C7557L, 0xB0CE6D0DF8537649L, 0x48A01A8C218D8F36L, 0xA34B54A234EF1364L,
        0x93812FC1E0000000L, 0xE724E12E80000000L, 0x13EF6A4740000000L, 0xF6AAA86060000000L, 0x8D33E8DD60000000L,
        0x284515140C90FBDBL, 0x5F9F43D9A6BD6387L, 0xEABBFF807BE64BB2L, 0xD22C82B05792B8A3L, 0xD396BBAFE5EE369EL,
        0xD6B6BAD1E57603F9L,
    };

    /** The specification allows these some error, but a program must not see it change as a method warms up. */
    static final DoubleBinaryOperator[] APPROXIMATE = {
        (a, _) -> Math.sin(a), (a, _) -> Math.cos(a), (a, _) -> Math.tan(a), (_, b) -> Math.asin(b),
        (_, b) -> Math.acos(b), (a, b) -> Math.atan2(a, b), (_, b) -> Math.exp(b), (_, b) -> Math.expm1(b),
        (a, _) -> Math.log(a), (a, _) -> Math.log10(a), (_, b) -> Math.log1p(b), (a, b) -> Math.pow(a, b),
        (a, _) -> Math.pow(a, 2), (a, _) -> Math.pow(a, 0.5), (a, _) -> Math.cbrt(a), (a, b) -> Math.hypot(a, b),
        (_, b) -> Math.sinh(b), (_, b) -> Math.tanh(b),
    };

    /** With an argument, it only prints what must not depend on the unit. */
    public static void main(String[] args) {
        if (args.length > 0) {
            for (DoubleBinaryOperator function : APPROXIMATE) System.out.println(digest(20_000, function));
            return;
        }
        for (int round = 0; round < Check.HOT; round++) {
            tables(Check.opaque(0));
            constants();
            nans(Double.longBitsToDouble(DOUBLE_NANS[round % 5]), Float.intBitsToFloat(FLOAT_NANS[round % 5]));
        }
        for (int i = 0; i < EXACT.length; i++) Check.equal(DIGESTS[i], digest(20_000, EXACT[i]));
        for (DoubleBinaryOperator function : APPROXIMATE) {
            long cold = digest(400, function);
            for (int round = 0; round < Check.HOT / 2000; round++) Check.equal(cold, digest(400, function));
        }
        Check.done();
    }
}
