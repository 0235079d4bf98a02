import java.math.BigInteger;

/** Sine, cosine and tangent at every power of two, against the double-angle formulas in fixed point. */
public class Trigonometry {
    /** Each of the 2,097 doublings costs one bit. */
    static final int BITS = 3400;
    static final BigInteger ONE = BigInteger.ONE.shiftLeft(BITS);

    static void near(BigInteger numerator, BigInteger denominator, double... results) {
        int shift = 100 + denominator.bitLength() - numerator.bitLength();
        double exact = Math.scalb(numerator.shiftLeft(shift).divide(denominator).doubleValue(), -shift);
        for (double result : results) Check.that(Math.abs(result - exact) <= Math.ulp(exact));
    }

    public static void main(String[] args) {
        // For the least double, the rest of each series is below the precision.
        BigInteger sine = ONE.shiftRight(1074), cosine = ONE.subtract(ONE.shiftRight(2 * 1074 + 1));
        for (double x = Double.MIN_VALUE; x < Double.POSITIVE_INFINITY; x *= 2) {
            near(sine, ONE, StrictMath.sin(x), Math.sin(x), -StrictMath.sin(-x), -Math.sin(-x));
            near(cosine, ONE, StrictMath.cos(x), Math.cos(x), StrictMath.cos(-x), Math.cos(-x));
            near(sine, cosine, StrictMath.tan(x), Math.tan(x), -StrictMath.tan(-x), -Math.tan(-x));
            BigInteger doubled = sine.multiply(cosine).shiftRight(BITS - 1);
            cosine = cosine.add(sine).multiply(cosine.subtract(sine)).shiftRight(BITS);
            sine = doubled;
        }
        // Reducing these takes a second round, with more digits of pi.
        double[] cold = new double[4];
        for (int round = 0; round < Check.HOT; round++) {
            double x = 1L << 46 + round % 4, sum = Math.sin(x) + Math.cos(x) + StrictMath.tan(x);
            if (round < 4) cold[round] = sum;
            Check.equal(cold[round % 4], sum);
        }
        Check.equal(0.9994730524837995, StrictMath.sin(0x1p46));
        Check.done();
    }
}
