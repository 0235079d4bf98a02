import java.util.Arrays;

/** Loops that are optimized for ordinary bounds, and then meet the edges of their arrays and of {@code int}. */
public class Loops {
    static final int MAX = Integer.MAX_VALUE, MIN = Integer.MIN_VALUE;

    static int progress;

    static void fill(int[] array, int from, int to) {
        for (int i = from; i < to; i++) array[i] = i + 1;
    }

    static int sumDown(int[] array, int from, int to) {
        int sum = 0;
        for (int i = from; i >= to; i -= 3) sum += array[i];
        return sum;
    }

    static int column(int[] matrix, int width, int rows) {
        int sum = 0;
        for (int row = 0; row < rows; row++) sum += matrix[row * width + 1];
        return sum;
    }

    static void wrapsAround(int[] array, int from, int to) {
        for (int i = from; i <= to; i += 2) progress += array[i - from];
    }

    static int countUp(int from, int to) {
        int count = 0;
        for (int i = from; i < to; i++) count = count * 3 + 1;
        return count;
    }

    static int countDown(int from, int to) {
        int count = 0;
        for (int i = from; i > to; i--) count = count * 3 + 1;
        return count;
    }

    static int search(int[] array, int limit, int wanted) {
        for (int i = 0; i < limit; i++) {
            if (array[i] == wanted) return i;
        }
        return -1;
    }

    static int atLeastOnce(int[] array, int from, int to) {
        int sum = 0;
        do {
            sum += array[from];
        } while (++from < to);
        return sum;
    }

    static void addFirst(int[] into, int[] from) {
        for (int i = 0; i < into.length; i++) into[i] += from[0];
    }

    static final int[] TABLE = new int[256];

    /** The lookup needs no range check, but only because the allocation ahead of it has not thrown. */
    static int lookUpLength(int length, int rounds, int trips) {
        int sum = 0;
        for (int round = 0; round < rounds; round++) {
            long[][] holder = {new long[length]};
            for (int i = 0; i < trips; i++) sum += i;
            sum += TABLE[Math.min(holder[0].length, 255)];
        }
        return sum;
    }

    static int[] ramp(int length) {
        int[] array = new int[length];
        Arrays.setAll(array, i -> i);
        return array;
    }

    static void warmUp(int[] ramp) {
        int[] scratch = new int[64];
        for (int i = 0; i < Check.HOT / 10; i++) {
            fill(scratch, 1, 63);
            Check.equal(630, sumDown(ramp, 60, 1));
            Check.equal(400, column(ramp, 2, 20));
            wrapsAround(ramp, 0, 60);
            Check.equal(countUp(0, 50), countDown(50, 0));
            Check.equal(40, search(ramp, 64, 40));
            Check.equal(780, atLeastOnce(ramp, 0, 40));
            addFirst(scratch, ramp);
        }
    }

    public static void main(String[] args) {
        int[] ramp = ramp(64);
        warmUp(ramp);
        for (int trips = 0, count = 0; trips < 20; trips++, count = count * 3 + 1) {
            Check.equal(count, countUp(MAX - trips, MAX));
            Check.equal(count, countUp(MIN, MIN + trips));
            Check.equal(count, countDown(MAX, MAX - trips));
            Check.equal(count, countDown(MIN + trips, MIN));
        }

        fill(ramp, 99, 99);
        fill(ramp, MAX, MIN);
        int[] filled = new int[5];
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> fill(filled, 2, 6));
        Check.equal(new int[] {0, 0, 3, 4, 5}, filled);
        fill(null, 0, 0);

        Check.equal(12, sumDown(ramp, 7, -1));
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> sumDown(ramp, 7, -2));
        // The third row's index wraps around to the first's.
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> column(ramp, MIN, 3));

        progress = 0;
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> wrapsAround(ramp, MAX - 4, MAX));
        Check.equal(992, progress);

        Check.equal(9, search(ramp, MAX, 9));
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> atLeastOnce(ramp, 64, 0));
        int[] shared = {1, 1, 1};
        addFirst(shared, shared);
        Check.equal(new int[] {2, 3, 3}, shared);

        for (int i = 0; i < Check.HOT; i++) lookUpLength(i & 3, 4 + (i & 1), 2 + (i & 1));
        Check.fails(NegativeArraySizeException.class, () -> lookUpLength(-1, 4, 2));
        Check.done();
    }
}
