import java.util.Arrays;
import java.util.List;
import java.util.Random;

/**
 * Loops that the optimizer turns into vector code. Run a trip at a time, a loop fills no vector, so that tells what
 * running it over the whole range must give: for every length, and for arrays that overlap at every distance.
 */
public class Vectors {
    static final int SIZE = 160, MAX_SHIFT = 34;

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
        });

    static void compare(Loop loop, int end, int shift, boolean overlap) {
        Data expected = new Data(end), actual = new Data(end), other = new Data(shift);
        long total = -5;
        for (int i = MAX_SHIFT; i < end; i++) total = loop.run(expected, overlap ? expected : other, i, i + 1, shift, total);
        Check.equal(total, loop.run(actual, overlap ? actual : other, MAX_SHIFT, end, shift, -5));
        Check.equal(expected.contents(), actual.contents());
    }

    public static void main(String[] args) {
        Data scratch = new Data(0);
        for (Loop loop : LOOPS) {
            for (int i = 0; i < Check.HOT / 10; i++) loop.run(scratch, scratch, 0, SIZE - 1, 1, 0);
            for (int end = MAX_SHIFT; end <= SIZE - MAX_SHIFT; end++) compare(loop, end, end % 3, false);
            for (int shift = -MAX_SHIFT; shift <= MAX_SHIFT; shift++) compare(loop, SIZE - MAX_SHIFT, shift, true);
        }
        Check.done();
    }
}
