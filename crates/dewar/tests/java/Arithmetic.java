import java.math.BigInteger;

/** Integer operations at their edges: with constants, which the optimizer folds, and from tables, which it cannot. */
public class Arithmetic {
    static final int MIN = Integer.MIN_VALUE, MAX = Integer.MAX_VALUE;
    static final long LONG_MIN = Long.MIN_VALUE, LONG_MAX = Long.MAX_VALUE;
    static final long[] VALUES = {
        0, 1, -1, 2, -2, 7, -7, 31, 32, 33, 63, 64, 65, 1000, MIN, MAX, MIN + 1, 1L << 31, 1L << 32, -(1L << 32),
        0x1234_5678_9ABC_DEF0L, LONG_MIN, LONG_MAX, LONG_MIN + 1,
    };
    static final String OPERATORS = "+-*/%&|^<>u";

    static int apply(char operator, int a, int b) {
        return switch (operator) {
            case '+' -> a + b;
            case '-' -> a - b;
            case '*' -> a * b;
            case '/' -> a / b;
            case '%' -> a % b;
            case '&' -> a & b;
            case '|' -> a | b;
            case '^' -> a ^ b;
            case '<' -> a << b;
            case '>' -> a >> b;
            default -> a >>> b;
        };
    }

    static long apply(char operator, long a, long b) {
        return switch (operator) {
            case '+' -> a + b;
            case '-' -> a - b;
            case '*' -> a * b;
            case '/' -> a / b;
            case '%' -> a % b;
            case '&' -> a & b;
            case '|' -> a | b;
            case '^' -> a ^ b;
            case '<' -> a << b;
            case '>' -> a >> b;
            default -> a >>> b;
        };
    }

    static long exact(char operator, long left, long right, int width) {
        BigInteger a = BigInteger.valueOf(left), b = BigInteger.valueOf(right);
        int distance = (int) right & (width - 1);
        return (switch (operator) {
            case '+' -> a.add(b);
            case '-' -> a.subtract(b);
            case '*' -> a.multiply(b);
            case '/' -> a.divide(b);
            case '%' -> a.remainder(b);
            case '&' -> a.and(b);
            case '|' -> a.or(b);
            case '^' -> a.xor(b);
            case '<' -> a.shiftLeft(distance);
            case '>' -> a.shiftRight(distance);
            default -> a.mod(BigInteger.ONE.shiftLeft(width)).shiftRight(distance);
        }).longValue();
    }

    static void operators(long a, long b) {
        for (char operator : OPERATORS.toCharArray()) {
            boolean divides = operator == '/' || operator == '%';
            if (divides && (int) b == 0) continue;
            int narrow = (int) exact(operator, (int) a, (int) b, 32);
            long wide = exact(operator, a, b, 64);
            for (int round = 0; round <= Check.HOT / 2000; round++) {
                Check.equal(narrow, apply(operator, (int) a, (int) b));
                Check.equal(wide, apply(operator, a, b));
            }
        }
    }

    // Locals that are not final keep javac from folding.
    static void constants() {
        int min = MIN, max = MAX, minusOne = -1, seven = 7;
        long longMin = LONG_MIN, one = 1;
        Check.equal(MIN, min / minusOne);
        Check.equal(0, min % minusOne);
        Check.equal(LONG_MIN, longMin / minusOne);
        Check.equal(0, longMin % minusOne);
        Check.equal(MIN, -min);
        Check.equal(MIN, max + 1);
        Check.equal(1, max * max);
        Check.equal(-3, -seven / 2);
        Check.equal(-1, -seven % 2);
        Check.equal(1, seven % -2);
        Check.equal(14, seven << 33);
        Check.equal(1, minusOne >>> -1);
        Check.equal(1L << 33, one << 97);
        Check.equal(1, longMin >>> 63);
        Check.equal(-1, longMin >> -1);
        Check.that(min < max && longMin < one && !(max + 1 > max));
    }

    /** Each form that a compiler may simplify must agree with the general one. */
    static void simplifications(int x) {
        Check.equal(x / Check.opaque(1), x / 1);
        Check.equal(x / Check.opaque(-1), x / -1);
        Check.equal(x / Check.opaque(2), x / 2);
        Check.equal(x / Check.opaque(3), x / 3);
        Check.equal(x / Check.opaque(7), x / 7);
        Check.equal(x / Check.opaque(-8), x / -8);
        Check.equal(x / Check.opaque(-1000), x / -1000);
        Check.equal(x / Check.opaque(MIN), x / MIN);
        Check.equal(x / Check.opaque(MAX), x / MAX);
        Check.equal(x % Check.opaque(-1), x % -1);
        Check.equal(x % Check.opaque(16), x % 16);
        Check.equal(x % Check.opaque(-10), x % -10);
        Check.equal(x % Check.opaque(MIN), x % MIN);
        Check.equal(x * Check.opaque(9), x * 9);
        Check.equal(x * Check.opaque(31), x * 31);
        Check.equal(x * Check.opaque(-4), x * -4);
        Check.equal(x * Check.opaque(MIN), x * MIN);
        Check.equal(x - Check.opaque(MIN), x - MIN);
        Check.equal(Check.opaque(x << 20) << 20, x << 20 << 20);
        Check.equal(Check.opaque(x >> 20) >> 20, x >> 20 >> 20);
        Check.equal(Check.opaque(x << 24) >> 24, x << 24 >> 24);
        Check.equal(Check.opaque(x << 5) | x >>> 27, x << 5 | x >>> 27);
        Check.equal(Check.opaque(x * 4) + 12L, x * 4 + 12L);
        Check.equal(Check.opaque(x + 1) > x, x + 1 > x);
        Check.equal(Check.opaque(x - 7) < 0, x - 7 < 0);
        Check.equal(x >= Check.opaque(0) && x < Check.opaque(64), x >= 0 && x < 64);
        int incremented = x;
        incremented += 127;
        incremented -= 32768;
        Check.equal(x - Check.opaque(32641), incremented);
    }

    static void simplifications(long x) {
        long zero = Check.opaque(0);
        Check.equal(x / (zero - 1), x / -1);
        Check.equal(x / (zero + 7), x / 7);
        Check.equal(x / (zero - 10), x / -10);
        Check.equal(x / (zero + (1L << 32)), x / (1L << 32));
        Check.equal(x / (zero + 1_000_000_007_000L), x / 1_000_000_007_000L);
        Check.equal(x / (zero + LONG_MIN), x / LONG_MIN);
        Check.equal(x % (zero + (1L << 40)), x % (1L << 40));
        Check.equal(x % (zero + 1_000_000_007), x % 1_000_000_007);
        Check.equal(x * (zero + (1L << 31)), x * (1L << 31));
        Check.equal(x & (zero + 0xFFFF_FFFFL), x & 0xFFFF_FFFFL);
        Check.equal(x & (zero + MIN), x & MIN);
        Check.equal(x - (zero + MIN), x - MIN);
        Check.equal(x + (zero + (1L << 31)), x + (1L << 31));
        Check.equal(x < zero + (1L << 31), x < 1L << 31);
    }

    static void divisionByZero(int zero) {
        int caught = 0;
        for (char operator : new char[] {'/', '%'}) {
            try {
                apply(operator, 0, zero);
            } catch (ArithmeticException expected) {
                caught++;
            }
            try {
                apply(operator, 0L, zero);
            } catch (ArithmeticException expected) {
                caught++;
            }
        }
        Check.equal(4, caught);
    }

    public static void main(String[] args) {
        for (long a : VALUES) {
            for (long b : VALUES) operators(a, b);
        }
        for (int round = 0; round < Check.HOT; round++) {
            long value = round % 2 == 0 ? VALUES[round / 2 % VALUES.length] : round * 0x9E37_79B9_7F4A_7C15L;
            constants();
            simplifications((int) value);
            simplifications(value);
            if (round % 100 == 0) divisionByZero(0);
        }
        Check.done();
    }
}
