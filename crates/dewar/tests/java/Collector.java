import java.util.HashMap;
import java.util.Map;
import java.util.Random;

/** Objects keep their contents, identity and hash while the collector moves them. */
public class Collector {
    record Tree(Tree left, Tree right, int value) {
        static Tree of(int depth) {
            return depth == 0 ? null : new Tree(of(depth - 1), of(depth - 1), depth);
        }

        static int sum(Tree tree) {
            return tree == null ? 0 : sum(tree.left) + tree.value + sum(tree.right);
        }
    }

    static class Cell {
        Cell next;
        int[] payload;
    }

    /** Old objects come to point at young ones by field stores, array stores and array copies. */
    static void oldToYoung() {
        Cell[] cells = new Cell[Check.HOT / 10];
        int[][] table = new int[cells.length][], copied = new int[cells.length][];
        int[] expected = new int[cells.length];
        for (int i = 0; i < cells.length; i++) cells[i] = new Cell();
        System.gc();
        Random random = new Random(1);
        for (int round = 1; round < Check.HOT * 10; round++) {
            int i = random.nextInt(cells.length);
            if (expected[i] != 0) {
                Check.that(
                    cells[i].payload[0] == expected[i] && table[i][0] == expected[i] && copied[i][0] == expected[i]);
            }
            expected[i] = round;
            cells[i].payload = new int[1 + random.nextInt(200)];
            cells[i].payload[0] = round;
            table[i] = new int[] {round};
            System.arraycopy(new int[][] {{round}}, 0, copied, i, 1);
        }
    }

    static void identity() {
        Map<Object, Integer> hashes = new HashMap<>();
        for (int i = 0; i < 200; i++) {
            Object object = i % 2 == 0 ? new Object() : new byte[i];
            hashes.put(object, System.identityHashCode(object));
        }
        Object locked = new Object();
        synchronized (locked) {
            hashes.put(locked, locked.hashCode());
            System.gc();
            Check.that(Thread.holdsLock(locked));
        }
        for (Object object : hashes.keySet()) Check.equal(object.hashCode(), (int) hashes.get(object));
        Check.that(hashes.values().stream().distinct().count() > 190);
    }

    /** Tracing a long list must not recurse. */
    static void longList() {
        Cell list = null;
        for (int i = 0; i < Check.HOT * 20; i++) {
            Cell cell = new Cell();
            cell.next = list;
            list = cell;
        }
        System.gc();
        int length = 0;
        for (; list != null; list = list.next) length++;
        Check.equal(Check.HOT * 20, length);
    }

    static void largeArrays() {
        for (int round = 0; round < 30; round++) {
            Object[] large = new Object[1 << 20];
            Check.that(large[round] == null && large[large.length - 1] == null);
            large[round + 1] = large[large.length - 1] = Tree.of(2);
            if (round % 10 == 0) System.gc();
            Check.equal(4, Tree.sum((Tree) large[large.length - 1]));
        }
    }

    public static void main(String[] args) {
        Tree lasting = Tree.of(10);
        for (int round = 0; round < Check.HOT; round++) Check.equal(120, Tree.sum(Tree.of(6)));
        oldToYoung();
        identity();
        longList();
        largeArrays();
        Check.equal(2036, Tree.sum(lasting));
        Check.done();
    }
}
