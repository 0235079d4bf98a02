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

    static class Node {
        Node next = this;
        int value = 1;
    }

    /** Where a {@link Node} has a reference, this has bits that lead to no memory. */
    static class Stranger {
        int first = 0x7fff_fff0, second = first;
    }

    abstract static class Shape {
        abstract int size();
    }

    static class OnlyShape extends Shape {
        Node node = new Node();

        @Override
        int size() {
            return node.value;
        }
    }

    /** The element is read before a test of its array shows what it is. */
    static int readTwice(Object[] objects, int trips) {
        int sum = 0;
        do {
            if (objects[0] == null) sum--;
            if (objects instanceof Node[] nodes) sum += nodes[0].next.value;
        } while (--trips > 0);
        return sum;
    }

    /** Once {@code isOdd} has been true, the cast stays in the loop, and so must what relies on it. */
    static int castArray(Object[] objects, int trips, boolean isOdd) {
        int sum = 0;
        do {
            sum += objects.length * ((Shape[]) objects)[0].size();
            if (isOdd) sum++;
        } while (--trips > 0);
        return sum;
    }

    static final class Leaf extends Node {}

    /** Only once the holder is gone does the test of the array make the cast of its element needless. */
    static int castHeldElement(Object[] objects, int trips) {
        int sum = 0;
        do {
            sum += objects.length;
            if (objects instanceof Leaf[] leaves) {
                Object[] holder = {leaves[0]};
                for (int i = 0; i < trips; i++) sum += i;
                sum += ((Leaf) holder[0]).next.value;
            }
        } while (--trips > 0);
        return sum;
    }

    static void fieldsAreReadOnlyAfterCasts() {
        Object[] nodes = new Node[] {new Node()}, plain = {new Node()}, shapes = new Shape[] {new OnlyShape()};
        Object[] strangers = {new Stranger()};
        for (int i = 0; i < Check.HOT; i++) readTwice(i % 4 == 0 ? plain : nodes, 9);
        Check.equal(0, readTwice(strangers, 9));
        for (int i = 0; i < Check.HOT; i++) castArray(shapes, 9, i > Check.HOT / 2);
        Check.fails(ClassCastException.class, () -> castArray(strangers, 9, true));
        Object[] leaves = new Leaf[] {new Leaf()};
        for (int i = 0; i < Check.HOT; i++) castHeldElement(i % 4 == 0 ? plain : leaves, 9);
        Check.equal(9, castHeldElement(strangers, 9));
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
        fieldsAreReadOnlyAfterCasts();
        Check.done();
    }
}
