import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.WeakHashMap;
import java.util.concurrent.Callable;

/** What the collector finds hard. */
final class Memory {
    private record Node(Node next, byte[] payload) {}

    static Callable<Long> weakReferences(int count) {
        return () -> {
            Map<Object, WeakReference<Object>> map = new WeakHashMap<>();
            Object[] kept = new Object[count / 10];
            for (int i = 0; i < count; i++) {
                Object key = new int[4];
                kept[i / 10] = key;
                map.put(key, new WeakReference<>(key));
            }
            return Arrays.stream(kept).filter(key -> map.get(key).get() == key).count();
        };
    }

    static Callable<Long> identityHashes(int count) {
        return () -> {
            Map<Object, Integer> map = new IdentityHashMap<>();
            for (int i = 0; i < count; i++) {
                map.put(new Object(), i);
            }
            return map.keySet().stream().mapToLong(map::get).sum();
        };
    }

    static Callable<Long> hugeArrays(int megabytes) {
        return () -> {
            long[] numbers = new long[megabytes << 16];
            Arrays.setAll(numbers, i -> i);
            long[] copy = numbers.clone();
            return copy[copy.length - 1] + Arrays.mismatch(numbers, copy);
        };
    }

    private static Node chain() {
        Node node = null;
        for (int i = 0; i < 8; i++) {
            node = new Node(node, new byte[100]);
        }
        return node;
    }

    /** Replaces random kilobytes of a heap that stays live, amid short-lived garbage. */
    static Callable<Long> liveHeap(int megabytes) {
        Node[] table = new Node[megabytes << 10];
        Arrays.setAll(table, _ -> chain());
        SplittableRandom random = new SplittableRandom(1);
        Node[] recent = new Node[64];
        return () -> {
            long sum = 0;
            for (int i = 0; i < 1_000_000; i++) {
                recent[i & 63] = chain();
                if (i % 10 == 0) {
                    int index = random.nextInt(table.length);
                    sum += table[index].next().payload().length;
                    table[index] = recent[i & 63];
                }
            }
            return sum;
        };
    }
}
