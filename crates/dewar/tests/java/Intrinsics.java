import java.util.Arrays;
import java.util.zip.CRC32;

/** Library methods that a compiler may replace with its own code. */
public class Intrinsics {
    static void math(int zero) {
        double nan = zero / (double) zero, negativeZero = -(double) zero;
        Check.equal(-0.0, Math.min(zero, negativeZero));
        Check.equal(-0.0, Math.min(negativeZero, zero));
        Check.equal(0.0, Math.max(negativeZero, zero));
        Check.equal(0f, Math.max((float) zero, (float) negativeZero));
        Check.equal(nan, Math.min(1, nan));
        Check.equal(nan, Math.max(nan, 1));
        Check.equal(nan, Math.min((float) nan, 1f));
        Check.equal(Integer.MIN_VALUE, Math.min(zero + Integer.MIN_VALUE, Integer.MAX_VALUE));
        Check.equal(1L << 40, Math.max(zero - 1, 1L << 40));
        Check.equal(Integer.MIN_VALUE, Math.abs(zero + Integer.MIN_VALUE));
        Check.equal(5, Math.abs(zero - 5L));
        Check.equal(0.0, Math.abs(negativeZero));
        Check.equal(-0.0, Math.sqrt(negativeZero));
        Check.equal(1.4142135623730951, Math.sqrt(zero + 2));
        Check.equal(-3.0, Math.floor(zero - 2.5));
        Check.equal(-0.0, Math.ceil(zero - 0.5));
        Check.equal(2.0, Math.rint(zero + 2.5));
        Check.equal(-2, Math.round(zero - 2.5));
        Check.equal(0, Math.round(zero + 0.49999999999999994));
        Check.equal(0, Math.round(nan));
        Check.equal(0x1p-54, Math.fma(zero + 0.1, 10, -1));
        Check.equal(-3.0, Math.copySign(3, negativeZero));
        Check.equal(-0.0, Math.signum(negativeZero));
        Check.equal(1024.0, Math.pow(zero + 2, 10));
        Check.equal(Double.POSITIVE_INFINITY, Math.pow(Double.NEGATIVE_INFINITY + zero, 0.5));
        Check.equal(nan, Math.pow(1, nan));
        Check.equal(3.0, Math.log10(zero + 1000));
        Check.that(Math.abs(Math.sin(zero + 1) - 0.8414709848078965) < 3e-16);
        Check.that(Math.abs(Math.cos(zero + 1e22) - 0.5232147853951389) < 3e-16);
        Check.that(Math.abs(Math.log(Math.exp(zero + 1)) - 1) < 5e-16);
        Check.equal(-1, Math.multiplyHigh(zero - 1, 2));
        Check.equal(1, Math.unsignedMultiplyHigh(zero - 1, 2));
        Check.equal(2, Math.floorMod(zero - 7, 3));
    }

    static void bits(int zero) {
        Check.equal(0xcabab, Integer.compress(zero + 0xcafebabe, 0xff00fff0));
        Check.equal(0xca00bab0, Integer.expand(zero + 0xcabab, 0xff00fff0));
        Check.equal(0x8fL, Long.compress(zero + 0x8123_4567_89ab_cdefL, 0xf000_0000_0000_000fL));
        Check.equal(0x8000_0000_0000_000fL, Long.expand(zero + 0x78fL, 0xf000_0000_0000_000fL));
        Check.equal(32, Integer.numberOfLeadingZeros(zero));
        Check.equal(32, Integer.numberOfTrailingZeros(zero));
        Check.equal(64, Long.numberOfLeadingZeros(zero));
        Check.equal(64, Long.numberOfTrailingZeros(zero));
        Check.equal(28, Integer.numberOfLeadingZeros(zero + 8));
        Check.equal(40, Long.numberOfTrailingZeros(zero + (3L << 40)));
        Check.equal(32, Integer.bitCount(zero - 1));
        Check.equal(64, Long.bitCount(zero - 1));
        Check.equal(0x8403_0201, Integer.reverseBytes(zero + 0x0102_0384));
        Check.equal(1L << 56, Long.reverseBytes(zero + 1));
        Check.equal(-0x7FFF, Short.reverseBytes((short) (zero + 0x0180)));
        Check.equal(0x8001, Character.reverseBytes((char) (zero + 0x0180)));
        Check.equal(3, Integer.rotateLeft(0x8000_0001, zero + 33));
        Check.equal(Long.MIN_VALUE, Long.rotateRight(zero + 1, 1));
        Check.equal(1, Integer.compareUnsigned(zero - 1, 1));
        Check.equal(Integer.MAX_VALUE, Integer.divideUnsigned(zero - 1, 2));
        Check.equal(5, Long.remainderUnsigned(zero - 1, 10));
    }

    /** Counts the exact operations that overflow. */
    static int overflows(int narrow, long wide) {
        int count = 0;
        for (int operation = 0; operation < 6; operation++) {
            try {
                switch (operation) {
                    case 0 -> Math.addExact(narrow, narrow);
                    case 1 -> Math.subtractExact(-2, narrow);
                    case 2 -> Math.multiplyExact(narrow, 3);
                    case 3 -> Math.addExact(wide, 1);
                    case 4 -> Math.multiplyExact(wide, wide);
                    default -> Math.toIntExact(wide);
                }
            } catch (ArithmeticException expected) {
                count++;
            }
        }
        return count;
    }

    static void classes(Object text, Object numbers) {
        Check.that(text.getClass() == String.class && numbers.getClass().getComponentType() == int.class);
        Check.that(CharSequence.class.isInstance(text) && !text.getClass().isInstance(numbers));
        Check.that(Comparable.class.isAssignableFrom(text.getClass()) && !Object.class.isAssignableFrom(int.class));
        Check.that(numbers.getClass().getSuperclass() == Object.class && Runnable.class.getSuperclass() == null);
        Check.equal(System.identityHashCode(numbers), numbers.hashCode());
        Check.equal(0, System.identityHashCode(null));
    }

    static void searches(int length) {
        byte[] a = new byte[length + 1];
        Arrays.fill(a, (byte) -7);
        byte[] b = a.clone();
        Check.that(Arrays.equals(a, b));
        b[length] = 0;
        Check.equal(length, Arrays.mismatch(a, b));
        int hash = 1;
        for (byte element : b) hash = 31 * hash + element;
        Check.equal(hash, Arrays.hashCode(b));
    }

    /** Short strings are compared in overlapping words, which must leave no gap. */
    static void equalities(int length, int changed) {
        char[] letters = new char[length];
        Arrays.fill(letters, 'a');
        String text = new String(letters);
        Check.that(text.equals(new String(letters)));
        letters[changed % length] = 'b';
        Check.that(!text.equals(new String(letters)));
        letters[changed % length] = '\u00e9';
        Check.equal('a' - '\u00e9', text.compareTo(new String(letters)));
        Check.equal(length - changed % length, new String(letters).compareTo(text.substring(0, changed % length)));
        Check.equal(0, text.compareTo(new String(text.toCharArray())));
        Check.equal(-1, text.compareTo(text + '\0'));
        Check.equal(length - 1, (text + "bab").indexOf("ab"));
        Check.equal(-1, text.indexOf("ab"));
    }

    static final class Cell implements Cloneable {
        long number;
        Object next;

        Cell copy() {
            try {
                return (Cell) clone();
            } catch (CloneNotSupportedException impossible) {
                throw new AssertionError(impossible);
            }
        }
    }

    static void clones(int round) {
        Cell cell = new Cell();
        cell.number = -round;
        cell.next = cell;
        Cell copy = cell.copy();
        cell.number = 1;
        Check.that(copy != cell && copy.next == cell && copy.number == -round);
    }

    /** Whole numbers take a shortcut. */
    static void remainders(int zero) {
        Check.equal(-0.0, (zero - 6.0) % 3);
        Check.equal(1.0, (zero + 7.0) % -3);
        Check.equal(1.5, (zero + 7.5) % 3);
        Check.equal(-0.0, (double) (zero + Integer.MIN_VALUE) % -1);
        Check.equal(Double.NaN, 7.0 % zero);
    }

    static final Class<?>[] TYPES = {int.class, long.class, Object.class, int[].class, Cloneable.class};

    static void assignments(int to, int from) {
        boolean widens = to == 2 && from > 2 || to == 4 && from == 3;
        Check.that(TYPES[to].isAssignableFrom(TYPES[from]) == (to == from || widens));
    }

    static void powers(int zero) {
        Check.equal(Double.NaN, Math.pow(zero - 1, Double.NEGATIVE_INFINITY));
        Check.equal(1.0, Math.pow(Double.NaN, zero));
        Check.equal(-0.125, Math.pow(zero - 2, -3));
        Check.equal(Double.NaN, Math.pow(zero - 2, 0.5));
        Check.equal(Double.NaN, Math.log(zero - 1));
        Check.equal(Double.NEGATIVE_INFINITY, Math.log(zero));
        Check.equal(1.0, Math.exp(zero));
        Check.equal(FIRST_RESULTS, manyPowers(zero));
    }

    static final long FIRST_RESULTS = manyPowers(0);

    /** The last bit of a result is the VM's choice, but it must not change with the tier. */
    static long manyPowers(int zero) {
        long bits = 0;
        for (int step = 1 + zero; step < 12; step++) {
            bits += Double.doubleToRawLongBits(Math.pow(step * 1.7, 1.3 * step));
            bits += Double.doubleToRawLongBits(Math.exp(step)) + Double.doubleToRawLongBits(Math.log(step));
        }
        return bits;
    }

    static void shortCopies(int round) {
        byte[] bytes = {1, -2, 3, -4, 5};
        System.arraycopy(bytes, round & 1, bytes, 1 - (round & 1), 4);
        byte[] expected = round % 2 == 0 ? new byte[] {1, 1, -2, 3, -4} : new byte[] {-2, 3, -4, 5, 5};
        Check.that(java.util.Arrays.equals(expected, bytes));
        Check.equal(Thread.State.NEW, Thread.State.values()[round & Check.opaque(0)]);
        String[][][] grid = new String[3][round % 4][];
        Check.that(grid[0] != grid[2] && grid[2].getClass() == String[][].class);
        Check.equal(round % 4, grid[1].length);
    }

    static void wideSearches(int length) {
        String text = "\u4e16".repeat(length) + "ab\u0161ab";
        Check.equal(length + 2, text.indexOf('\u0161'));
        Check.equal(length + 3, text.indexOf("ab", length + 1));
        Check.equal(length + 1, text.indexOf("b\u0161"));
        Check.equal(-1, text.indexOf("ba"));
        Check.equal(0x161 - 0x261, text.compareTo(text.replace('\u0161', '\u0261')));
        Check.equal(-1, text.compareTo(text + "c"));
        Check.equal(text, new String(text.toCharArray()));
    }

    public static void main(String[] args) {
        for (int round = 0; round < Check.HOT; round++) {
            math(Check.opaque(0));
            bits(Check.opaque(0));
            Check.equal(0, overflows(round, round));
            classes("text", new int[0]);
            searches(round % 70);
            equalities(1 + round % 25, round / 25);
            clones(round);
            powers(Check.opaque(0));
            shortCopies(round);
            wideSearches(round % 40);
            remainders(Check.opaque(0));
            assignments(round % 5, round / 5 % 5);
        }
        Check.equal(6, overflows(Integer.MAX_VALUE, Long.MAX_VALUE));
        CRC32 checksum = new CRC32();
        checksum.update("123456789".getBytes());
        Check.equal(0xCBF4_3926L, checksum.getValue());
        Check.done();
    }
}
