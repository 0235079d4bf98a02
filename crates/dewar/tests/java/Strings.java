import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

/** Literals, interning, concatenation and the string routines, in both of String's encodings. */
public class Strings {
    static final String CONSTANT = "shared";

    static class Elsewhere {
        static String literal() {
            return "shared";
        }
    }

    static int größe𝑥() {
        return 3;
    }

    static void literals() {
        Check.that(CONSTANT == Elsewhere.literal() && CONSTANT == new String("shared").intern());
        Check.that("java" == new StringBuilder("ja").append("va").toString().intern());
        String fresh = String.valueOf(System.nanoTime());
        Check.that(fresh.intern() == fresh);
        System.gc();
        Check.that(new String(fresh.toCharArray()).intern() == fresh);
        // Class files encode NUL, supplementary characters and lone surrogates in their own way.
        Check.equal(new char[] {0, 0xE9, 0x20AC, 0xD83D, 0xDE00, 0xD800}, "\0é€😀\uD800".toCharArray());
        Check.that("é".equals(new String(new char[] {0xE9})) && "\0".length() == 1);
        Check.equal(3, größe𝑥());
    }

    static String concatenate(byte b, char c, int i, long l, float f, double d, boolean z, Object o) {
        return b + "," + c + i + "\1" + l + f + d + z + o;
    }

    static void routines(String filler, int length, char last) {
        String prefix = filler.repeat(length), text = prefix + last;
        Check.equal(length + 1, text.length());
        Check.equal(last, text.charAt(length));
        Check.equal(length, text.indexOf(last));
        Check.equal(-1, prefix.indexOf(last));
        Check.equal(Math.max(length - 1, -1), text.indexOf(filler + last));
        Check.that(text.equals(new String(text.toCharArray())) && !text.equals(prefix + '!'));
        Check.equal(last - '!', text.compareTo(prefix + '!'));
        Check.equal(-1, prefix.compareTo(text));
        Check.equal(prefix.hashCode() * 31 + last, text.hashCode());
        Check.equal(text, new String(text.getBytes(UTF_8), UTF_8));
        Check.equal(last > 0xFF ? '?' : last, text.getBytes(ISO_8859_1)[length] & 0xFF);
        Check.equal(last, new StringBuilder(text).reverse().charAt(0));
    }

    public static void main(String[] args) {
        literals();
        String[] fillers = {"a", "ü", "Ж"};
        for (int round = 0; round < Check.HOT; round++) {
            routines(fillers[round % 3], round % 67, "zé€~".charAt(round % 4));
            Check.equal("-1,€2\1"
                    + "30.51.0E-5truenull",
                concatenate((byte) -1, '€', 2, 3, 0.5f, 1e-5, true, null));
            Check.equal(round, Integer.parseInt(Integer.toString(round)));
        }
        Check.fails(StringIndexOutOfBoundsException.class, () -> fillers[0].charAt(1));
        Check.equal("  7|ff|1.50|STRASSE", String.format("%3d|%x|%.2f|%S", 7, 255, 1.5, "straße"));
        Check.equal(new String[] {"a", "b", "c"}, "a, b ,c".split("\\s*,\\s*"));
        Check.done();
    }
}
