import java.util.Arrays;

/** Arrays of every element type, their checks, and copying. */
public class ArrayAccess {
    static void elements(int length) {
        boolean[] booleans = new boolean[length];
        byte[] bytes = new byte[length];
        char[] chars = new char[length];
        short[] shorts = new short[length];
        int[] ints = new int[length];
        long[] longs = new long[length];
        float[] floats = new float[length];
        double[] doubles = new double[length];
        String[] strings = new String[length];
        int last = length - 1;
        Check.that(!booleans[last] && strings[last] == null);
        Check.equal(
            0.0, bytes[last] + chars[last] + shorts[last] + ints[last] + longs[last] + floats[last] + doubles[last]);
        booleans[last] = true;
        bytes[last]--;
        chars[last]--;
        shorts[last]--;
        ints[last]--;
        longs[last] -= 1L << 40;
        floats[last] += 1.5f;
        doubles[last] -= 0.1;
        strings[last] = "last";
        int index = Check.opaque(last);
        Check.that(booleans[index] && !booleans[0] && strings[index] == "last");
        Check.equal(-1, bytes[index]);
        Check.equal(0xFFFF, chars[index]);
        Check.equal(-1, shorts[index]);
        Check.equal(-1, ints[index]);
        Check.equal(-(1L << 40), longs[index]);
        Check.equal(1.5f, floats[index]);
        Check.equal(-0.1, doubles[index]);
        Check.equal(0, bytes[index - 1] | chars[index - 1] | shorts[index - 1] | ints[index - 1] | longs[index - 1]);
    }

    static int aliased(int[] a, int[] b, int i, int j) {
        a[i] = 1;
        b[j] = 2;
        return a[i];
    }

    /** Fills until an index is out of bounds; the stores before that must have happened. */
    static int fill(int[] array, int from, int to, int step) {
        int stores = 0;
        try {
            for (int i = from; i <= to; i += step) {
                array[i] = i;
                stores++;
            }
        } catch (ArrayIndexOutOfBoundsException expected) {
            return -stores - 1;
        }
        return stores;
    }

    static void store(Object[] array, Object value) {
        array[0] = value;
    }

    static void dimensions(int size) {
        long[][][] cube = new long[2][size][3];
        cube[1][size - 1][2] = 7;
        Check.that(cube[0][size - 1][2] == 0 && cube[1].length == size && cube[0] != cube[1]);
        String[][][] ragged = new String[size][1][];
        Check.that(ragged[0][0] == null && ragged[0].getClass() == String[][].class);
        Object object = ragged;
        Check.that(
            object instanceof Object[][] && object instanceof CharSequence[][][] && object instanceof Cloneable[]);
        Check.that(!(object instanceof String[]) && !((Object) cube[0][0] instanceof Object[]));
    }

    static void overlappingCopies(int length, int from, int to) {
        byte[] bytes = new byte[length + 3];
        char[] chars = new char[length + 3];
        long[] longs = new long[length + 3];
        Integer[] boxes = new Integer[length + 3];
        for (int i = 0; i < bytes.length; i++) {
            bytes[i] = (byte) i;
            longs[i] = chars[i] = (char) i;
            boxes[i] = i;
        }
        System.arraycopy(bytes, from, bytes, to, length);
        System.arraycopy(chars, from, chars, to, length);
        System.arraycopy(longs, from, longs, to, length);
        System.arraycopy(boxes, from, boxes, to, length);
        for (int i = 0; i < bytes.length; i++) {
            int expected = i >= to && i < to + length ? i - to + from : i;
            Check.that(bytes[i] == expected && chars[i] == expected && longs[i] == expected && boxes[i] == expected);
        }
    }

    static void copy(Object source, int from, Object target, int to, int length) {
        System.arraycopy(source, from, target, to, length);
    }

    static void failures() {
        int[] ints = new int[4];
        Check.equal(-5, fill(ints, 0, 4, 1));
        Check.equal(-1, fill(ints, -1, 2, 1));
        Check.equal(-2, fill(ints, 1, Integer.MAX_VALUE, Integer.MAX_VALUE));
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> aliased(ints, ints, 0, Integer.MIN_VALUE));
        Check.fails(NullPointerException.class, () -> aliased(ints, null, 0, -1));
        Check.fails(ArrayStoreException.class, () -> store(new String[1], 1));
        Check.fails(ArrayStoreException.class, () -> store(new int[1][], new long[0]));
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> store(new String[0], 1));
        Check.fails(NegativeArraySizeException.class, () -> elements(-1));
        Check.fails(NegativeArraySizeException.class, () -> store(new int[0][Check.opaque(-1)], null));
        Check.fails(NullPointerException.class, () -> copy(null, 0, ints, 0, 0));
        Check.fails(ArrayStoreException.class, () -> copy(ints, 0, new float[4], 0, 0));
        Check.fails(ArrayStoreException.class, () -> copy("text", 0, ints, 0, 0));
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> copy(ints, 1, ints, 0, Integer.MAX_VALUE));
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> copy(ints, 0, ints, 0, -1));
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> copy(ints, 5, ints, 0, 0));
        String[] partial = new String[4];
        Check.fails(ArrayStoreException.class, () -> copy(new Object[] {"a", null, 3, "d"}, 0, partial, 0, 4));
        Check.equal(new String[] {"a", null, null, null}, partial);
        Check.fails(ArrayStoreException.class, () -> Arrays.copyOf(new Object[] {1}, 1, String[].class));
    }

    public static void main(String[] args) {
        failures();
        int[] shared = new int[8];
        for (int round = 0; round < Check.HOT; round++) {
            elements(2 + round % 20);
            Check.equal(round % 2 == 0 ? 2 : 1, aliased(shared, shared, 0, round % 2));
            Check.equal(8, fill(shared, 0, 7, 1));
            store(new CharSequence[1], round % 2 == 0 ? "text" : null);
            dimensions(1 + round % 3);
            overlappingCopies(round % 41, round % 3, round % 4);
            copy(shared, 8, shared, 8, 0);
            int[] longer = Arrays.copyOf(shared.clone(), 10);
            Check.that(longer[7] == 7 && longer[9] == 0);
            Check.equal(new String[] {"b", null}, Arrays.copyOfRange(new String[] {"a", "b"}, 1, 3));
        }
        failures();
        Check.done();
    }
}
