/** Table, lookup, string, enum and pattern switches. */
public class Switches {
    enum Suit { CLUBS, HEARTS, SPADES }

    sealed interface Shape {}

    record Circle(int radius) implements Shape {}

    record Pair(Shape first, Shape second) implements Shape {}

    @SuppressWarnings("fallthrough")
    static int dense(int key) {
        int result = 0;
        switch (key) {
            case -2: result += 1;
            case -1: result += 2; break;
            case 0, 3: result = 30; break;
            default: result = 100;
            case 1: result += 4;
        }
        return result;
    }

    static int atTheTop(int key) {
        return switch (key) {
            case Integer.MAX_VALUE - 2 -> 1;
            case Integer.MAX_VALUE - 1 -> 2;
            case Integer.MAX_VALUE -> 3;
            default -> 0;
        };
    }

    static int atTheBottom(int key) {
        return switch (key) {
            case Integer.MIN_VALUE -> 1;
            case Integer.MIN_VALUE + 1 -> 2;
            case Integer.MIN_VALUE + 2 -> 3;
            default -> 0;
        };
    }

    static int sparse(int key) {
        return switch (key) {
            case Integer.MIN_VALUE -> 1;
            case -1000 -> 2;
            case -1 -> 3;
            case 0 -> 4;
            case 3 -> 5;
            case 1000 -> 6;
            case 1 << 20 -> 7;
            case Integer.MAX_VALUE -> 8;
            default -> 0;
        };
    }

    /** Rows of a key and what the four switches above give. */
    static final int[][] ROWS = {
        {Integer.MIN_VALUE, 104, 0, 1, 1}, {Integer.MIN_VALUE + 2, 104, 0, 3, 0}, {-1000, 104, 0, 0, 2},
        {-3, 104, 0, 0, 0}, {-2, 3, 0, 0, 0}, {-1, 2, 0, 0, 3}, {0, 30, 0, 0, 4}, {1, 4, 0, 0, 0}, {2, 104, 0, 0, 0},
        {3, 30, 0, 0, 5}, {4, 104, 0, 0, 0}, {1000, 104, 0, 0, 6}, {1 << 20, 104, 0, 0, 7},
        {Integer.MAX_VALUE - 2, 104, 1, 0, 0}, {Integer.MAX_VALUE, 104, 3, 0, 8},
    };

    static void keys(int[] row) {
        Check.equal(row[1], dense(row[0]));
        Check.equal(row[2], atTheTop(row[0]));
        Check.equal(row[3], atTheBottom(row[0]));
        Check.equal(row[4], sparse(row[0]));
    }

    /** "Aa", "BB" and "C#" have the same hash. */
    static int text(String key) {
        return switch (key) {
            case "Aa" -> 1;
            case "BB" -> 2;
            default -> 0;
        };
    }

    static boolean isRed(Suit suit) {
        return switch (suit) {
            case CLUBS, SPADES -> false;
            case HEARTS -> true;
        };
    }

    static int size(Shape shape) {
        return switch (shape) {
            case null -> -1;
            case Circle(int radius) when radius < 0 -> 0;
            case Circle circle -> circle.radius();
            case Pair(Shape first, Shape second) -> size(first) + size(second);
        };
    }

    public static void main(String[] args) {
        // Only one case is warm when the optimizer first sees the switches.
        for (int round = 0; round < Check.HOT; round++) keys(ROWS[6]);
        Shape shape = new Pair(new Circle(5), new Pair(new Circle(-3), null));
        for (int round = 0; round < Check.HOT; round++) {
            keys(ROWS[round % ROWS.length]);
            Check.equal(120, text("Aa") * 100 + text("BB") * 10 + text("C#"));
            Check.equal(round % 3 == 1, isRed(Suit.values()[round % 3]));
            Check.equal(4, size(shape));
        }
        Check.done();
    }
}
