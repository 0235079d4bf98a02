import java.util.Arrays;
import java.util.List;
import java.util.Random;

/**
 * Loops that the optimizer turns into vector code. Run a trip at a time, a loop fills no vector, so that tells what
 * running it over the whole range must give: for every length, and for arrays that overlap at every distance.
 */
public class Vectors {
    static final int SIZE = 160, MAX_SHIFT = 34;
    static final long FIRST_TOTAL = Float.floatToIntBits(1.23f);

    static class Data {
        byte[] bytes = new byte[SIZE];
        char[] chars = new char[SIZE];
        int[] ints = new int[SIZE];
        long[] longs = new long[SIZE];
        float[] floats = new float[SIZE];
        double[] doubles = new double[SIZE];

        Data(long seed) {
            Random random = new Random(seed);
            for (int i = 0; i < SIZE; i++) {
                longs[i] = random.nextLong();
                ints[i] = (int) (longs[i] >> 7);
                chars[i] = (char) ints[i];
                bytes[i] = (byte) (ints[i] >> 9);
                doubles[i] = i % 11 == 0 ? -0.0 : i % 37 == 0 ? Double.NaN : random.nextGaussian();
                floats[i] = (float) doubles[i] * 3;
            }
        }

        Object[] contents() {
            return new Object[] {bytes, chars, ints, longs, floats, doubles};
        }
    }

    /** Works on {@code into} from {@code start} to {@code end}, reading {@code from} at a shift. */
    interface Loop {
        long run(Data into, Data from, int start, int end, int shift, long total);
    }

    static final List<Loop> LOOPS = List.of(
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) into.doubles[i] += 0.3 * Math.sqrt(Math.abs(from.doubles[i + shift]));
            return total;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) into.floats[i] = -from.floats[i + shift] / from.ints[i] - 1.5f;
            return total;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) into.bytes[i] ^= (byte) (from.bytes[i + shift] - shift);
            return total;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start, j = start + shift; i < end; i++) into.chars[i] = (char) (from.chars[j++] * 7 + (from.bytes[i] << 3));
            return total;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i <= end - 1; i++) {
                into.ints[i] = Math.min(from.ints[i] >> 3, from.chars[i] * 40000) - (from.bytes[i] >>> 2);
                total += from.ints[i + shift];
            }
            return total;
        },
        (into, from, start, end, shift, total) -> {
            int largest = (int) total;
            for (int i = start; i < end; i++) {
                into.ints[i] = -from.ints[i] * 5;
                largest = Math.max(largest, from.ints[i + shift] & 0xfff0ffff);
            }
            return largest;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) {
                into.longs[i] = Long.rotateLeft(shift, 9) + (from.longs[i + shift] >>> 5);
                total = total + from.ints[i] + from.chars[i];
            }
            return total;
        },
        (into, from, start, end, shift, total) -> {
            int sum = (int) total;
            for (int i = start; i < end; i++) sum += (from.bytes[i] & 0xff) * from.bytes[i + shift];
            return sum;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) into.ints[i] = (int) (total += from.ints[i + shift]);
            return total;
        },
        (into, from, start, end, shift, total) -> {
            Arrays.fill(into.bytes, start, end, (byte) shift);
            Arrays.fill(into.doubles, start, end, shift);
            return total;
        },
        // The order of a floating-point sum shows in its last bits.
        (into, from, start, end, shift, total) -> {
            double sum = Double.longBitsToDouble(total);
            for (int i = start; i < end; i++) sum += Math.min(from.ints[i] * 1e-13, 1e-4) / (from.chars[i + shift] + 1);
            return Double.doubleToLongBits(sum);
        },
        (into, from, start, end, shift, total) -> {
            float sum = Float.intBitsToFloat((int) total);
            for (int i = start; i < end; i++) sum += from.ints[i] * 1e-12f / (from.chars[i + shift] + 1);
            return Float.floatToIntBits(sum);
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) into.doubles[i] = Math.max(from.doubles[i + shift], -from.doubles[i]);
            for (int i = start; i < end; i++) into.floats[i] = Math.min(-from.floats[i], from.floats[i + shift]);
            return total;
        },
        (into, from, start, end, shift, total) -> {
            float least = Float.intBitsToFloat((int) total);
            for (int i = start; i < end; i++) least = Math.min(least, Math.abs(from.ints[i + shift] * 1e-12f));
            return Float.floatToIntBits(least);
        },
        (into, from, start, end, shift, total) -> {
            int least = (int) total, most = (int) (total >> 32);
            for (int i = start; i < end; i++) {
                least = Math.min(least, from.ints[i]);
                most = Math.max(Math.abs(from.ints[i + shift]), most);
            }
            return (long) most << 32 | least & 0xffffffffL;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) total = Math.max(total, from.longs[i] * from.longs[i + shift] >> 3);
            return total;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) if (from.ints[i] > from.ints[i + shift]) total -= i;
            return total;
        },
        (into, from, start, end, shift, total) -> {
            int bits = (int) total;
            for (int i = start; i < end; i++) {
                bits ^= Integer.rotateLeft(from.ints[i + shift], 5) * i;
                into.ints[i] = from.longs[i] <= 0 ? (short) from.longs[i] : 3;
            }
            return bits;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) into.bytes[i] = (byte) (from.bytes[i + shift] * from.chars[i] >> 9);
            for (int i = start; i < end; i++) into.floats[i] = (float) Math.floor(from.doubles[i] * from.floats[i + shift]);
            return total;
        },
        // Selects of floats, in vectors and alone.
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) {
                double value = from.doubles[i + shift];
                into.doubles[i] = value > 0 ? value : 0.25 * value;
            }
            for (int i = start; i < end; i++) {
                float value = from.floats[i + shift], other = from.floats[i];
                into.floats[i] = !(value <= other) ? -value : other;
            }
            return total;
        },
        // Shifts in narrow lanes, and by counts that vary.
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) {
                int value = from.bytes[i + shift];
                into.bytes[i] = (byte) (value >> 1 ^ value >>> 7 ^ (value & 0xff) >> 3 ^ value << 2);
            }
            return total;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) into.bytes[i] = (byte) (from.bytes[i + shift] * from.bytes[i] >> 7);
            return total;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) {
                int value = from.chars[i + shift];
                into.chars[i] = (char) (value >> 15 ^ (short) value >>> 3 ^ (byte) value);
            }
            return total;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) into.bytes[i] = (byte) (from.bytes[i] + from.bytes[i + shift] >>> 25);
            return total;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) into.ints[i] = from.ints[i] >> shift ^ from.ints[i] << from.bytes[i] ^ -9 >>> i;
            for (int i = start; i < end; i++) into.longs[i] = from.longs[i] >>> shift | from.longs[i] << from.chars[i];
            return total;
        },
        // NaN and numbers beyond either end of the range.
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) into.ints[i] = (int) (from.floats[i + shift] * 1e9f);
            for (int i = start; i < end; i++) into.chars[i] = (char) (from.doubles[i + shift] * 3e9);
            return total;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) into.floats[i] = Math.fma(from.floats[i + shift], from.floats[i], 0.3f);
            return total;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) into.doubles[i] = Math.fma(0.1, from.doubles[i + shift], from.doubles[i]);
            return total;
        },
        (into, from, start, end, shift, total) -> {
            int product = (int) total;
            for (int i = start; i < end; i++) product *= Math.clamp(from.ints[i + shift], -1000, 1 << 30) | 1;
            return product;
        },
        // Loops that go down their arrays.
        (into, from, start, end, shift, total) -> {
            for (int i = SIZE - 1 - start; i > SIZE - 1 - end; i--) into.ints[i] += from.ints[i + shift];
            return total;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) total += into.bytes[SIZE - 1 - i] ^= (byte) from.chars[SIZE - 1 - i + shift];
            return total;
        },
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) into.ints[SIZE - 1 - i] = i;
            return total;
        },
        // A store ahead of a load, and of another store.
        (into, from, start, end, shift, total) -> {
            for (int i = start; i < end; i++) {
                into.ints[i + shift] = i;
                total += from.ints[i];
                into.ints[i] = -shift;
            }
            return total;
        },
        (into, from, start, end, shift, total) -> {
            int at = start;
            for (int left = end - start; left > 0; left--, at++) into.chars[at] += from.chars[at + shift];
            return total;
        });

    static void incrementUpTo(int[] values, int first, int last) {
        for (int i = first; i <= last; i++) values[i - first]++;
    }

    static int clearUpToNegative(int[] values) {
        int i = 0;
        for (; i < values.length && values[i] >= 0; i++) values[i] = 0;
        return i;
    }

    static void stopsWhereTheScalarLoopWould() {
        int[] values = new int[100];
        for (int i = 0; i < Check.HOT; i++) {
            incrementUpTo(values, i, i + 99);
            values[77] = -1;
            Check.equal(77, clearUpToNegative(values));
        }
        Check.equal(Check.HOT, values[78]);
        Arrays.fill(values, 0);
        incrementUpTo(values, Integer.MAX_VALUE - 65, Integer.MAX_VALUE - 1);
        incrementUpTo(values, Integer.MIN_VALUE, Integer.MIN_VALUE + 64);
        incrementUpTo(values, Integer.MAX_VALUE, Integer.MIN_VALUE);
        Check.equal(2 * 65, Arrays.stream(values).sum());
        // This counter wraps, and so goes on to the end of the array.
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> incrementUpTo(values, Integer.MAX_VALUE - 40, Integer.MAX_VALUE));
        Check.equal(2 * 65 + 100, Arrays.stream(values).sum());
    }

    static long addUp(int[] values) {
        long total = 0;
        for (int i = 0; i < values.length; i++) total += values[i] += i;
        return total;
    }

    static long doubleDownwards(int[] values) {
        long total = 0;
        for (int i = values.length - 1; i >= 0; i--) total += values[i] *= 2;
        return total;
    }

    /** Collections move the array between the strips of one loop. */
    static void survivesCollections() {
        Thread collector = new Thread(() -> {
            for (int i = 0; i < 10; i++) System.gc();
        });
        for (int round = 0; round < 20 || collector.isAlive(); round++) {
            if (round == 10) collector.start();
            int length = 100_003 + round;
            int[] values = new int[length];
            Check.equal((long) length * (length - 1) / 2, addUp(values));
            Check.equal((long) length * (length - 1), doubleDownwards(values));
        }
    }

    static void compare(Loop loop, int end, int shift, boolean overlap) {
        Data expected = new Data(end), actual = new Data(end), other = new Data(shift);
        long total = FIRST_TOTAL;
        for (int i = MAX_SHIFT; i < end; i++) total = loop.run(expected, overlap ? expected : other, i, i + 1, shift, total);
        Check.equal(total, loop.run(actual, overlap ? actual : other, MAX_SHIFT, end, shift, FIRST_TOTAL));
        Check.equal(expected.contents(), actual.contents());
    }

    public static void main(String[] args) {
        stopsWhereTheScalarLoopWould();
        survivesCollections();
        Data scratch = new Data(0);
        for (Loop loop : LOOPS) {
            for (int i = 0; i < Check.HOT / 10; i++) loop.run(scratch, scratch, 1, SIZE - 1, 1, 0);
            for (int end = MAX_SHIFT; end <= SIZE - MAX_SHIFT; end++) compare(loop, end, end % 3, false);
            for (int shift = -MAX_SHIFT; shift <= MAX_SHIFT; shift++) compare(loop, SIZE - MAX_SHIFT, shift, true);
        }
        Check.done();
    }
}
