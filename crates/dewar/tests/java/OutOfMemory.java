import java.lang.ref.SoftReference;
import java.util.ArrayList;
import java.util.List;

/** OutOfMemoryError can be caught, and the heap is usable afterwards. Runs with a 32 MB heap. */
public class OutOfMemory {
    record Node(Node next, long payload) {}

    static Object kept;

    static void fillWithSmallObjects() {
        for (Node list = null; ; ) kept = list = new Node(list, 0);
    }

    /** Returns the megabytes that fit. */
    static int fillWithArrays() {
        List<byte[]> arrays = new ArrayList<>();
        try {
            while (true) arrays.add(new byte[100_000]);
        } catch (OutOfMemoryError expected) {
            return arrays.size() / 10;
        }
    }

    public static void main(String[] args) {
        Check.that(Runtime.getRuntime().maxMemory() <= 32 << 20);
        Throwable thrown = Check.fails(OutOfMemoryError.class, () -> kept = new byte[64 << 20]);
        Check.equal("Java heap space", thrown.getMessage());
        Check.fails(OutOfMemoryError.class, () -> kept = new long[Integer.MAX_VALUE]);
        Check.fails(OutOfMemoryError.class, () -> kept = new long[1 << 29]);
        Check.fails(OutOfMemoryError.class, () -> kept = new int[10_000][10_000]);

        for (int round = 0; round < 2; round++) {
            SoftReference<byte[]> cache = new SoftReference<>(new byte[1 << 20]);
            try {
                fillWithSmallObjects();
            } catch (OutOfMemoryError expected) {
                kept = null;
            }
            Check.that(cache.get() == null);
            Check.that(fillWithArrays() >= 16);
        }

        List<SoftReference<byte[]>> caches = new ArrayList<>();
        for (int megabytes = 0; megabytes < 100; megabytes++) caches.add(new SoftReference<>(new byte[1 << 20]));
        Check.that(caches.getFirst().get() == null);
        Check.done();
    }
}
