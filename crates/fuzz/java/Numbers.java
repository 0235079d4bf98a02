/** Pools of random numbers: the first half of each is plain, and the second is full of edge cases. */
final class Numbers {
    static final int HALF = 2048;
    static final int[] INTS = new int[2 * HALF];
    static final long[] LONGS = new long[2 * HALF];
    static final float[] FLOATS = new float[2 * HALF];
    static final double[] DOUBLES = new double[2 * HALF];
    static final byte[] BYTES = new byte[2 * HALF];
    static final short[] SHORTS = new short[2 * HALF];
    static final char[] CHARS = new char[2 * HALF];
    static final boolean[] BOOLEANS = new boolean[2 * HALF];

    private static final double[] SPECIAL = {Double.NaN, 1 / 0.0, -1 / 0.0, 0.0, -0.0, 0.5, -2.5, 0x1p31, 0x1p63};

    static {
        java.util.Random random = new java.util.Random(1);
        for (int index = 0; index < 2 * HALF; index++) {
            boolean isEdge = index >= HALF;
            LONGS[index] = integer(random, 64, isEdge);
            INTS[index] = (int) integer(random, 32, isEdge);
            SHORTS[index] = (short) integer(random, 16, isEdge);
            CHARS[index] = (char) integer(random, 16, isEdge);
            BYTES[index] = (byte) integer(random, 8, isEdge);
            BOOLEANS[index] = random.nextBoolean();
            FLOATS[index] = (float) real(random, Float.MAX_EXPONENT, isEdge);
            DOUBLES[index] = real(random, Double.MAX_EXPONENT, isEdge);
        }
    }

    private Numbers() {}

    private static long integer(java.util.Random random, int bits, boolean isEdge) {
        return switch (random.nextInt(isEdge ? 6 : 2)) {
            case 0 -> random.nextInt(-9, 30) | (isEdge ? 0 : 1);
            case 1 -> random.nextLong() >> 64 - (isEdge ? bits : Math.min(bits, 14)) | 1;
            case 2 -> (1L << bits - 1) + random.nextInt(-2, 2);
            case 3 -> (random.nextBoolean() ? 1L : -1L << 1) * (1L << random.nextInt(bits)) + random.nextInt(-1, 2);
            case 4 -> random.nextInt(-1, 2);
            default -> random.nextLong() >> random.nextInt(64);
        };
    }

    private static double real(java.util.Random random, int maxExponent, boolean isEdge) {
        double plain = random.nextDouble(-4, 4);
        return switch (random.nextInt(isEdge ? 8 : 2)) {
            case 0 -> plain;
            case 1 -> random.nextInt(-200, 200) / 4.0;
            case 2 -> SPECIAL[random.nextInt(SPECIAL.length)];
            case 3 -> Math.scalb(plain, random.nextInt(70));
            case 4 -> Math.scalb(plain, random.nextInt(-maxExponent, maxExponent));
            case 5 -> Math.scalb(plain, maxExponent - 1);
            default -> Math.scalb(plain, 1 - maxExponent);
        };
    }
}
