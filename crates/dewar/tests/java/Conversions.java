/** Primitive conversions: saturation, rounding and sign extension. */
public class Conversions {
    static final double[] REALS = {
        Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, -0.0, -0.75, 2.75, -2.75, 0x1p31, -0x1p31,
        -0x1p32, 0x1p63, -0x1p63, 1e30,
    };
    static final int[] AS_INT = {
        0, Integer.MAX_VALUE, Integer.MIN_VALUE, 0, 0, 2, -2, Integer.MAX_VALUE, Integer.MIN_VALUE, Integer.MIN_VALUE,
        Integer.MAX_VALUE, Integer.MIN_VALUE, Integer.MAX_VALUE,
    };
    static final long[] AS_LONG = {
        0, Long.MAX_VALUE, Long.MIN_VALUE, 0, 0, 2, -2, 1L << 31, -(1L << 31), -(1L << 32), Long.MAX_VALUE,
        Long.MIN_VALUE, Long.MAX_VALUE,
    };

    static void truncate(double value, int asInt, long asLong) {
        Check.equal(asInt, (int) value);
        Check.equal(asLong, (long) value);
        Check.equal(asInt, (int) (float) value);
        Check.equal(asLong, (long) (float) value);
    }

    static void integers(int zero) {
        long wide = 0x1234_5678_9ABC_DEF0L + zero;
        Check.equal(0x9ABC_DEF0, (int) wide);
        Check.equal(0x9ABC_DEF0L, (int) wide & 0xFFFF_FFFFL);
        Check.equal(-0x2110, (short) wide);
        Check.equal(0xDEF0, (char) wide);
        Check.equal(-0x10, (byte) wide);
        Check.equal(0xFFF0, (char) (byte) wide);
        Check.equal(-0x2110, (short) (char) wide);
        Check.equal(Integer.MIN_VALUE, (long) (Integer.MAX_VALUE + zero + 1));
        byte small = (byte) (127 + zero);
        Check.equal(-128, ++small);
        small >>>= 1;
        Check.equal(-64, small);
    }

    static void rounding(int zero) {
        Check.equal(0x1p24f, (float) (zero + (1 << 24) + 1));
        Check.equal(0x1p24f + 4, (float) (zero + (1 << 24) + 3));
        Check.equal(0x1p63, (double) (Long.MAX_VALUE + zero));
        Check.equal(-1.0, (double) (zero - 1));
        // Rounding to double first would lose the last bit, and then round down.
        Check.equal(0x1.000002p60f, (float) ((1L << 60) + (1L << 36) + 1 + zero));
        Check.equal(Float.POSITIVE_INFINITY, (float) (1e300 + zero));
        Check.equal(-0f, (float) (zero - 1e-300));
        Check.equal(0.10000000149011612, (double) (float) (0.1 + zero));
        Check.equal(-1, (byte) (1e30 + zero));
        Check.equal(0x8000_0000, Float.floatToRawIntBits(-(float) zero));
        Check.equal(0x7FF8_0000_0000_0000L, Double.doubleToLongBits(zero / (double) zero));
        Check.equal(1.5, Double.longBitsToDouble(0x3FF8_0000_0000_0000L + zero));
        Check.equal(-2f, Float.intBitsToFloat(0xC000_0000 + zero));
    }

    static void constants() {
        truncate(Double.NaN, 0, 0);
        truncate(-1e30, Integer.MIN_VALUE, Long.MIN_VALUE);
        integers(0);
        rounding(0);
    }

    public static void main(String[] args) {
        for (int round = 0; round < Check.HOT; round++) {
            int row = round % REALS.length;
            truncate(REALS[row], AS_INT[row], AS_LONG[row]);
            integers(Check.opaque(0));
            rounding(Check.opaque(0));
            constants();
        }
        Check.done();
    }
}
