import java.lang.ref.WeakReference;
import java.util.concurrent.atomic.AtomicReferenceArray;

/** Moves the only references to old objects about, in every way that takes a barrier, while another thread collects. */
public class Marking {
    static final int COUNT = 1 << 15;
    static final Box[] BOXES = new Box[COUNT];
    static final AtomicReferenceArray<long[]> SLOTS = new AtomicReferenceArray<>(COUNT);
    static long[] held = {-1};
    static volatile int collections;

    static final class Box {
        long[] value;
        WeakReference<long[]> weak;
        long[] revived;
    }

    static void shuffle(int one, int other) {
        Box box = BOXES[one];
        BOXES[one] = BOXES[other];
        BOXES[other] = box;

        long[] taken = box.value;
        box.value = null;
        taken = SLOTS.getAndSet(one, taken);
        long[] next = SLOTS.get(other);
        Check.that(SLOTS.compareAndSet(other, next, taken));
        box.value = held;
        held = (one & 63) == 0 ? next.clone() : next;

        long[] weak = box.weak.get();
        if (weak == null) box.weak = new WeakReference<>(new long[] {7});
        box.revived = (other & 15) == 0 ? weak : null;
    }

    public static void main(String[] args) {
        for (int i = 0; i < COUNT; i++) {
            BOXES[i] = new Box();
            BOXES[i].value = new long[] {2 * i};
            BOXES[i].weak = new WeakReference<>(null);
            SLOTS.set(i, new long[] {2 * i + 1});
        }
        int seed = 1;
        for (int round = 0; round < Check.HOT; round++) shuffle(round % COUNT, round * 31 & COUNT - 1);
        Thread.ofPlatform().daemon().start(() -> {
            for (; collections < 6; collections++) System.gc();
        });
        while (collections < 6) {
            seed = seed * 1_103_515_245 + 12_345;
            shuffle(seed >>> 17, seed >>> 2 & COUNT - 1);
        }
        long sum = held[0];
        for (int i = 0; i < COUNT; i++) {
            sum += BOXES[i].value[0] + SLOTS.get(i)[0];
            Check.that(BOXES[i].revived == null || BOXES[i].revived[0] == 7);
        }
        Check.equal((2L * COUNT - 1) * COUNT - 1, sum);
        Check.done();
    }
}
