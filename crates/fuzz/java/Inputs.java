import static java.util.Arrays.copyOfRange;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** What a program gets in one round. A plain round keeps most accesses in bounds, and a twist breaks a habit. */
public final class Inputs {
    private enum Twist {
        LONG_LOOP, EMPTY_LOOP, SHORT_ARRAY, BAD_OFFSET, OVERFLOW, NULL_ARRAY, NULL_CELL, OTHER_CLASSES, LATE_CLASS,
        RARE_PATH, ALIASES, EDGE_NUMBERS
    }

    private static final Twist[] TWISTS = Twist.values();
    private static final String[] TEXTS = {"the quick brown fox", "the quick brown dog", "a naïve café’s menu"};
    /** How far programs index past their loops' limit. */
    private static final int MARGIN = 8;

    public static int si;
    public static long sl;
    public static double sd;
    public static Object escaped;

    public int i, j, k, n, base, rare, kind, i0, i1, i2, i3, i4, i5;
    public long l0, l1, l2, l3;
    public float f0, f1, f2, f3;
    public double d0, d1, d2, d3;
    public int[] ia0, ia1;
    public long[] la0, la1;
    public float[] fa0, fa1;
    public double[] da0, da1;
    public byte[] ba0, ba1;
    public short[] sa0, sa1;
    public char[] ca0, ca1;
    public boolean[] za0, za1;
    public Object[] oa0, oa1;
    public Cell p0, p1, p2;
    public Object o0, o1, made;
    public String t0, t1;
    public List<Integer> list;
    public Map<Integer, Long> map;

    int callsToDisturb;
    Object garbage;

    private final long seed;
    private final int used, usualLength, usualKinds;
    /** The twists that the program meets, and those that it may meet even as it warms up. */
    private final Twist[] twists = new Twist[4], habits = new Twist[3];
    private final Cell[] cells = new Cell[3];
    private long state;
    /** This round's, with a bit for each. */
    private int twisted;

    Inputs(long seed, int used) {
        this.seed = state = seed * 0x9e3779b97f4a7c15L;
        this.used = used;
        usualLength = 32 + below(48);
        usualKinds = 1 + below(3);
        for (int index = 0; index < twists.length; index++) twists[index] = TWISTS[below(TWISTS.length)];
        habits[0] = below(3) > 0 ? Twist.ALIASES : null;
        habits[1] = below(3) > 0 ? Twist.EDGE_NUMBERS : null;
        habits[2] = below(4) == 0 ? twists[0] : null;
    }

    private int below(int bound) {
        state = state * 6364136223846793005L + 1442695040888963407L;
        return (int) ((state >>> 33) * bound >>> 31);
    }

    private boolean has(Twist twist) {
        return (twisted & 1 << twist.ordinal()) != 0;
    }

    /** Whether a twist of the round strikes one of several places. */
    private boolean strikes(Twist twist) {
        return below(2) == 0 & has(twist);
    }

    private int place() {
        return below(Numbers.HALF - 128) + (below(4) > 0 & has(Twist.EDGE_NUMBERS) ? Numbers.HALF : 0);
    }

    void prepare(int round, boolean isTwisted, Program program) {
        state = (seed ^ round * 0xd1342543de82ef95L) * 0x2545f4914f6cdd1dL;
        twisted = isTwisted && below(2) == 0 ? 1 << twists[below(twists.length)].ordinal() : 0;
        for (Twist habit : habits) twisted |= below(3) == 0 && habit != null ? 1 << habit.ordinal() : 0;
        int length = usualLength + below(8);
        prepareBounds(length);
        prepareNumbers();
        prepareObjects(program);
        prepareArrays(length);
        prepareCollections();
    }

    private void prepareBounds(int length) {
        i = below(MARGIN);
        j = below(MARGIN);
        k = below(below(4) == 0 ? length / 2 : MARGIN + 1);
        n = length - Math.max(k, MARGIN);
        if (has(Twist.LONG_LOOP)) n = length + 1 - (below(2) == 0 ? 0 : below(MARGIN + 2));
        if (has(Twist.EMPTY_LOOP)) n = below(6) - 2;
        if (has(Twist.BAD_OFFSET)) k = below(2) == 0 ? -1 : below(2) == 0 ? length - n + 1 : Integer.MAX_VALUE - below(9);
        base = Integer.MAX_VALUE - n - (has(Twist.OVERFLOW) ? below(5) - 1 : 4 + below(4));
        rare = has(Twist.RARE_PATH) ? 1 + below(7) : 0;
        callsToDisturb = 1 + below(below(2) == 0 ? 2 : 30);
    }

    private void prepareNumbers() {
        int[] ints = Numbers.INTS;
        int at = place();
        i0 = ints[at]; i1 = ints[at + 1]; i2 = ints[at + 2]; i3 = ints[at + 3]; i4 = ints[at + 4]; i5 = ints[at + 5];
        si = ints[at + 6];
        long[] longs = Numbers.LONGS;
        at = place();
        l0 = longs[at]; l1 = longs[at + 1]; l2 = longs[at + 2]; l3 = longs[at + 3]; sl = longs[at + 4];
        float[] floats = Numbers.FLOATS;
        at = place();
        f0 = floats[at]; f1 = floats[at + 1]; f2 = floats[at + 2]; f3 = floats[at + 3];
        double[] doubles = Numbers.DOUBLES;
        at = place();
        d0 = doubles[at]; d1 = doubles[at + 1]; d2 = doubles[at + 2]; d3 = doubles[at + 3]; sd = doubles[at + 4];
    }

    private void prepareObjects(Program program) {
        for (int index = 0; index < cells.length; index++) cells[index] = newCell();
        for (int index = 0; index < cells.length; index++) cells[index].next = cells[(index + 1) % cells.length];
        if (strikes(Twist.NULL_CELL)) cells[below(3)].next = null;
        p0 = strikes(Twist.NULL_CELL) ? null : cells[0];
        p1 = strikes(Twist.NULL_CELL) ? null : cells[strikes(Twist.ALIASES) ? 0 : 1];
        p2 = cells[strikes(Twist.ALIASES) ? below(2) : 2];
        t0 = TEXTS[below(has(Twist.OTHER_CLASSES) ? 3 : 2)];
        t1 = strikes(Twist.NULL_CELL) ? null : TEXTS[below(3)];
        o0 = strikes(Twist.OTHER_CLASSES) ? t1 : p0;
        o1 = escaped = strikes(Twist.OTHER_CLASSES) ? p1 : (Object) i0;
        int kinds = has(Twist.OTHER_CLASSES) ? 3 : usualKinds;
        kind = has(Twist.LATE_CLASS) ? 3 : below(kinds);
        made = program.make(below(4) == 0 ? kind : below(kinds));
    }

    private Cell newCell() {
        int at = place();
        Cell cell = strikes(Twist.OTHER_CLASSES) ? new Cell.Big(at, null) : new Cell(Numbers.INTS[at], Numbers.LONGS[at], null);
        cell.f = Numbers.FLOATS[at];
        cell.d = Numbers.DOUBLES[at];
        cell.b = Numbers.BYTES[at];
        cell.s = Numbers.SHORTS[at];
        cell.c = Numbers.CHARS[at];
        return cell;
    }

    private void prepareArrays(int length) {
        boolean areOne = has(Twist.ALIASES), isNull = has(Twist.NULL_ARRAY);
        int a = place(), aEnd = a + length - (strikes(Twist.SHORT_ARRAY) ? 1 + below(2 * MARGIN) : 0);
        int b = place(), bEnd = b + length - (strikes(Twist.SHORT_ARRAY) ? 1 + below(2 * MARGIN) : 0);
        if ((used & 1) != 0) {
            ia0 = copyOfRange(Numbers.INTS, a, aEnd);
            ia1 = isNull ? null : areOne ? ia0 : copyOfRange(Numbers.INTS, b, bEnd);
        }
        if ((used & 2) != 0) {
            la0 = copyOfRange(Numbers.LONGS, a, aEnd);
            la1 = isNull ? null : areOne ? la0 : copyOfRange(Numbers.LONGS, b, bEnd);
        }
        if ((used & 4) != 0) {
            fa0 = copyOfRange(Numbers.FLOATS, a, aEnd);
            fa1 = isNull ? null : areOne ? fa0 : copyOfRange(Numbers.FLOATS, b, bEnd);
        }
        if ((used & 8) != 0) {
            da0 = copyOfRange(Numbers.DOUBLES, a, aEnd);
            da1 = isNull ? null : areOne ? da0 : copyOfRange(Numbers.DOUBLES, b, bEnd);
        }
        if ((used & 16) != 0) {
            ba0 = copyOfRange(Numbers.BYTES, a, aEnd);
            ba1 = isNull ? null : areOne ? ba0 : copyOfRange(Numbers.BYTES, b, bEnd);
        }
        if ((used & 32) != 0) {
            sa0 = copyOfRange(Numbers.SHORTS, a, aEnd);
            sa1 = isNull ? null : areOne ? sa0 : copyOfRange(Numbers.SHORTS, b, bEnd);
        }
        if ((used & 64) != 0) {
            ca0 = copyOfRange(Numbers.CHARS, a, aEnd);
            ca1 = isNull ? null : areOne ? ca0 : copyOfRange(Numbers.CHARS, b, bEnd);
        }
        if ((used & 128) != 0) {
            za0 = copyOfRange(Numbers.BOOLEANS, a, aEnd);
            za1 = isNull ? null : areOne ? za0 : copyOfRange(Numbers.BOOLEANS, b, bEnd);
        }
        if ((used & 256) != 0) {
            oa0 = has(Twist.OTHER_CLASSES) ? new Cell[aEnd - a] : new Object[aEnd - a];
            for (int index = 0; index < oa0.length; index++) oa0[index] = cells[index % cells.length];
            oa1 = isNull ? null : areOne ? oa0 : oa0.clone();
        }
    }

    private void prepareCollections() {
        int at = place(), size = has(Twist.SHORT_ARRAY) ? below(4) : 6;
        if ((used & 512) != 0) {
            list = strikes(Twist.OTHER_CLASSES) ? new LinkedList<>() : new ArrayList<>();
            for (int index = at; index < at + size; index++) list.add(Numbers.INTS[index]);
            if (strikes(Twist.NULL_CELL)) list.add(null);
        }
        if ((used & 1024) != 0) {
            map = strikes(Twist.OTHER_CLASSES) ? new TreeMap<>() : new HashMap<>();
            for (int index = at; index < at + size; index++) map.put(Numbers.INTS[index] & 15, Numbers.LONGS[index]);
        }
    }

    /** Of all that the program may have changed. */
    long digest() {
        long digest = (si * 31 + sl) * 31 + Double.hashCode(sd);
        for (Cell cell : cells) {
            digest = ((digest * 31 + cell.digest()) * 31 + Kit.describe(cell.next)) * 31 + Kit.describe(cell.any);
            if (Thread.holdsLock(cell)) digest++;
        }
        Object[] others = {escaped, ia0, ia1, la0, la1, fa0, fa1, da0, da1, ba0, ba1, sa0, sa1, ca0, ca1, za0, za1, oa0, oa1};
        for (Object other : others) digest = other == null ? digest : digest * 31 + Kit.describe(other);
        if (list != null) digest = digest * 31 + list.hashCode();
        if (map != null) digest = digest * 31 + map.hashCode();
        return digest;
    }

    @Override
    public String toString() {
        return "n=" + n + " k=" + k + " " + java.util.Arrays.stream(TWISTS).filter(this::has).toList();
    }
}
