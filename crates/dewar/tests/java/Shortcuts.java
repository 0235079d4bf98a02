import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Random;

/** The array and string routines that the VM replaces, against plain loops, at every small length and position. */
public class Shortcuts {
    static final Random RANDOM = new Random(1);

    static void arrays(int length) {
        byte[] bytes = new byte[length];
        char[] chars = new char[length];
        short[] shorts = new short[length];
        int[] ints = new int[length];
        long[] longs = new long[length];
        int byteHash = 1, charHash = 1, shortHash = 1, intHash = 1;
        for (int i = 0; i < length; i++) {
            longs[i] = RANDOM.nextLong();
            byteHash = 31 * byteHash + (bytes[i] = (byte) longs[i]);
            charHash = 31 * charHash + (chars[i] = (char) longs[i]);
            shortHash = 31 * shortHash + (shorts[i] = (short) longs[i]);
            intHash = 31 * intHash + (ints[i] = (int) longs[i]);
        }
        Check.equal(byteHash, Arrays.hashCode(bytes));
        Check.equal(charHash, Arrays.hashCode(chars));
        Check.equal(shortHash, Arrays.hashCode(shorts));
        Check.equal(intHash, Arrays.hashCode(ints));
        Check.that(Arrays.equals(bytes, bytes.clone()) && Arrays.equals(chars, chars.clone()));
        Check.that(!Arrays.equals(bytes, null) && !Arrays.equals(chars, Arrays.copyOf(chars, length + 1)));
        Check.equal(-1, Arrays.mismatch(longs, longs.clone()));
        for (int at = 0; at < length; at++) {
            byte[] otherBytes = bytes.clone();
            char[] otherChars = chars.clone();
            long[] otherLongs = longs.clone();
            otherBytes[at]++;
            otherChars[at] ^= 0x100;
            otherLongs[at] ^= Long.MIN_VALUE;
            Check.equal(at, Arrays.mismatch(bytes, otherBytes));
            Check.equal(at, Arrays.mismatch(chars, otherChars));
            Check.equal(at, Arrays.mismatch(longs, otherLongs));
            Check.that(!Arrays.equals(bytes, otherBytes) && !Arrays.equals(chars, otherChars));
        }
    }

    static void strings(int length, int at, char odd) {
        char[] chars = new char[length];
        int hash = 0;
        for (int i = 0; i < length; i++) hash = 31 * hash + (chars[i] = i == at ? odd : 'a');
        String text = new String(chars), plain = "a".repeat(length);
        Check.equal(hash, text.hashCode());
        Check.equal(odd - 'a', text.compareTo(plain));
        Check.equal(at - length, plain.substring(0, at).compareTo(plain));
        Check.equal(at, text.indexOf(odd));
        Check.equal(-1, text.indexOf(odd, at + 1));
        Check.equal(at - 1, text.indexOf("a" + odd));
        Check.equal(at == length - 1 ? -1 : at, text.indexOf(odd + "a"));
        Check.that(Arrays.equals(chars, text.toCharArray()) && !text.equals(plain));
        Check.equal(text, ("\u20ac" + text).substring(1));
        Check.equal(text, new String(text.getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8));
        Check.equal(odd > 0xff ? '?' : odd, text.getBytes(StandardCharsets.ISO_8859_1)[at] & 0xff);
        Check.equal(odd > 0x7f ? '?' : odd, StandardCharsets.US_ASCII.encode(text).get(at));
    }

    static void copyFails(String message, Object source, int from, Object destination, int to, int length) {
        Check.Action copy = () -> System.arraycopy(source, from, destination, to, length);
        Check.equal("arraycopy: " + message, Check.fails(kind(message), copy).getMessage());
    }

    static Class<? extends RuntimeException> kind(String message) {
        return message.contains("type") ? ArrayStoreException.class : ArrayIndexOutOfBoundsException.class;
    }

    static void copies() {
        Object[] mixed = {"a", null, 1, "d"};
        Check.equal("[a, null]", Arrays.toString(Arrays.copyOf(mixed, 2, String[].class)));
        Check.equal("[d, null, null]", Arrays.toString(Arrays.copyOfRange(mixed, 3, 6, String[].class)));
        Check.equal("[null]", Arrays.toString(Arrays.copyOfRange(mixed, 4, 5)));
        Check.fails(ArrayStoreException.class, () -> Arrays.copyOf(mixed, 3, String[].class));
        Check.fails(NegativeArraySizeException.class, () -> Arrays.copyOf(mixed, -1));
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> Arrays.copyOfRange(mixed, 5, 6));
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> Arrays.copyOfRange(mixed, -1, 2));
        Check.fails(IllegalArgumentException.class, () -> Arrays.copyOfRange(mixed, 2, 1));

        String[] strings = {"w", "x", "y", "z"};
        copyFails("element type mismatch: can not cast one of the elements of java.lang.Object[] to the type of the "
                + "destination array, java.lang.String", mixed, 0, strings, 0, 4);
        Check.equal("[a, null, y, z]", Arrays.toString(strings));
        copyFails("type mismatch: can not copy java.lang.Integer[] into java.lang.String[]", new Integer[] {1}, 0, strings, 0, 1);
        copyFails("type mismatch: can not copy int[] into object array[]", new int[1], 0, strings, 0, 0);
        copyFails("source type java.lang.String is not an array", "", 0, strings, 0, 0);
        copyFails("destination type java.lang.String is not an array", strings, 0, "", 0, 0);
        copyFails("source index -1 out of bounds for object array[4]", strings, -1, strings, 0, 1);
        copyFails("destination index -1 out of bounds for long[2]", new long[1], 0, new long[2], -1, 1);
        copyFails("length -1 is negative", strings, 0, strings, 0, -1);
        copyFails("last source index 2147483648 out of bounds for byte[1]", new byte[1], 1, new byte[1], 0, Integer.MAX_VALUE);
        copyFails("last destination index 3 out of bounds for int[2]", new int[4], 0, new int[2], 1, 2);
    }

    /** Against sorts of boxes. Element {@code i} is near {@code i % period}, so a long period makes long runs. */
    static void sorts(int length, int period, long spread) {
        double[] special = {Double.NaN, -0.0, 0.0, Double.NEGATIVE_INFINITY, Double.POSITIVE_INFINITY, -Double.MIN_VALUE};
        long[] longs = new long[length];
        Arrays.setAll(longs, i -> i % period + (RANDOM.nextLong() >> spread));
        int[] ints = Arrays.stream(longs).mapToInt(value -> (int) value).toArray();
        double[] doubles = Arrays.stream(longs).mapToDouble(value -> value % 50 == 0 ? special[RANDOM.nextInt(6)] : value).toArray();
        float[] floats = new float[length];
        for (int i = 0; i < length; i++) floats[i] = (float) doubles[i];
        Object[][] boxed = {Arrays.stream(longs).boxed().toArray(), Arrays.stream(ints).boxed().toArray(), Arrays.stream(doubles).boxed().toArray()};
        int from = length / 10, to = length - length / 20;
        for (Object[] boxes : boxed) Arrays.sort(boxes, from, to);
        Arrays.sort(longs, from, to);
        Arrays.parallelSort(ints, from, to);
        Arrays.sort(doubles, from, to);
        Arrays.sort(floats, from, to);
        for (int i = 0; i < length; i++) {
            Check.that(boxed[0][i].equals(longs[i]) && boxed[1][i].equals(ints[i]) && boxed[2][i].equals(doubles[i]));
            Check.equal(0, Float.compare((float) doubles[i], floats[i]));
        }
    }

    /** Java partitions this, and hands over the parts. */
    static void longSort() {
        int[] ints = new int[3 << 20];
        Arrays.setAll(ints, i -> (int) (i * 1_000_003L % ints.length));
        Arrays.sort(ints);
        for (int i = 0; i < ints.length; i++) Check.equal(i, ints[i]);
    }

    public static void main(String[] args) {
        for (int length = 0; length < 40; length++) {
            arrays(length);
            for (int at = 0; at < length; at++) {
                for (char odd : "\0\u007f\u0080\u00ff\u0100".toCharArray()) strings(length, at, odd);
            }
        }
        copies();
        for (int length = 0; length < 20_000; length += 1 + length / 2) {
            sorts(length, 1, 0);
            sorts(length, 7, 60);
            sorts(length, 3000, 63);
        }
        longSort();
        Check.done();
    }
}
