import java.util.List;

/** Objects that the optimizer does not allocate, and that a path never taken before then needs after all. */
public class Escapes {
    static class Cell {
        int number;
        byte small;
        char letter;
        long wide;
        double real;
        Cell next;
    }

    static Object published;

    static int fieldsOfEveryKind(int x, boolean publish) {
        Cell cell = new Cell();
        cell.number = x;
        cell.small = (byte) (x + 200);
        cell.letter = (char) -x;
        cell.wide = (long) x << 33;
        cell.real = -0.0;
        if (publish) published = cell;
        return cell.small + cell.letter;
    }

    static int cycle(int x, boolean publish) {
        Cell first = new Cell(), second = new Cell();
        first.next = second;
        second.next = first;
        second.number = x;
        if (publish) published = first;
        return first.next.next.next.number;
    }

    static long changedInALoop(int trips, int publishAt) {
        Cell cell = new Cell();
        for (int i = 0; i < trips; i++) {
            if (i == publishAt) published = cell;
            cell.wide += i;
        }
        return cell.wide;
    }

    static int freshOnEachTrip(int trips) {
        int sum = 0;
        for (int i = 0; i < trips; i++) {
            Cell cell = new Cell();
            if ((i & 1) == 0) cell.number = i;
            sum += cell.number;
        }
        return sum;
    }

    static int array(int x, boolean publish) {
        short[] shorts = {(short) x, 0, (short) (x * 1000)};
        if (publish) published = shorts;
        return shorts[0] + shorts[1] + shorts[2];
    }

    static boolean locked(Object outer, Object inner, boolean look) {
        Cell cell = new Cell();
        synchronized (outer) {
            synchronized (cell) {
                synchronized (inner) {
                    if (!look) return true;
                    published = cell;
                    return Thread.holdsLock(outer) && Thread.holdsLock(cell) && Thread.holdsLock(inner);
                }
            }
        }
    }

    static int thrownOver(List<Integer> list, int index) {
        Cell cell = new Cell();
        try {
            synchronized (cell) {
                cell.number = 1;
                cell.number += list.get(index);
            }
        } catch (IndexOutOfBoundsException expected) {
            return Thread.holdsLock(cell) ? 0 : -cell.number;
        }
        return cell.number;
    }

    static int boxed(int x, boolean publish) {
        Integer box = x;
        if (publish) published = box;
        return box + 1;
    }

    record Pair(int left, int right) {}

    static int replacedOnEachTrip(int trips, int publishAt) {
        Pair pair = new Pair(0, 1);
        for (int i = 0; i < trips; i++) {
            if (i == publishAt) published = pair;
            pair = new Pair(pair.right, pair.left + pair.right);
        }
        return pair.left;
    }

    static int newOrGiven(Pair given, boolean makeNew, boolean publish) {
        Pair pair = makeNew ? new Pair(1, 2) : given;
        if (publish) published = pair;
        return 1;
    }

    /** Like the last, but compiled apart from it. */
    static int newOrNull(Pair given, boolean makeNew, boolean publish) {
        Pair pair = makeNew ? new Pair(1, 2) : given;
        if (publish) published = pair;
        return 2;
    }

    public static void main(String[] args) {
        Object outer = new Object(), inner = new Object();
        List<Integer> list = List.of(4, 5, 6);
        for (int i = 0; i < Check.HOT; i++) {
            Check.equal(-55 + 65535, fieldsOfEveryKind(1, false));
            Check.equal(i, cycle(i, false));
            Check.equal(10, changedInALoop(5, -1));
            Check.equal(6, freshOnEachTrip(6));
            Check.equal(70 + 4464, array(70, false));
            Check.that(locked(outer, inner, false));
            Check.equal(6, thrownOver(list, 1));
            Check.equal(i % 300 + 1, boxed(i % 300, false));
            Check.equal(8, replacedOnEachTrip(6, -1));
            Check.equal(3, newOrGiven(null, i % 2 == 0, false) + newOrNull(null, i % 2 == 0, false));
        }

        fieldsOfEveryKind(3, true);
        Cell cell = (Cell) published;
        Check.equal(3, cell.number);
        Check.equal(-53, cell.small);
        Check.equal(65533, cell.letter);
        Check.equal(3L << 33, cell.wide);
        Check.equal(-0.0, cell.real);
        Check.that(cell.next == null);

        Check.equal(9, cycle(9, true));
        Check.that(((Cell) published).next.next == published);
        Check.equal(45, changedInALoop(10, 7));
        Check.equal(45, ((Cell) published).wide);
        array(70, true);
        Check.equal(new short[] {70, 0, 4464}, published);
        Check.that(locked(outer, inner, true));
        Check.that(!Thread.holdsLock(outer) && !Thread.holdsLock(published) && !Thread.holdsLock(inner));
        Check.equal(-1, thrownOver(list, 3));
        boxed(100, true);
        Check.that(published == Integer.valueOf(100));
        Check.equal(55, replacedOnEachTrip(10, 7));
        Check.equal(new Pair(13, 21), published);
        newOrGiven(null, true, true);
        Check.equal(new Pair(1, 2), published);
        newOrNull(null, false, true);
        Check.that(published == null);
        Check.done();
    }
}
