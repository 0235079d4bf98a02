import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Objects;

/** Loops with long counters, long bounds and raw memory: optimized on easy input, then given the hard cases. */
public class LongLoops {
    static int reached;

    static long trips(long from, long to) {
        long trips = 0;
        for (long i = from; i < to; i++) trips += 1 + (i & 0);
        return trips;
    }

    static int addUp(int[] array, long from, long to) {
        int sum = 0;
        for (long i = from; i < to; i++) sum += array[(int) i];
        return sum;
    }

    static int addDown(int[] array, long from, long to) {
        int sum = 0, index = 0;
        for (long i = from; i >= to; i -= 3) sum += array[index++];
        return sum;
    }

    static void checkScaled(int from, int count, long base, long bound) {
        for (int i = 0; i < count; i++) {
            Objects.checkIndex(base + 8L * (from + i), bound);
            reached = i;
        }
    }

    static void fill(MemorySegment segment, int count) {
        for (int i = 0; i < count; i++) segment.setAtIndex(JAVA_INT, i, 3 * i);
    }

    static long sum(MemorySegment segment, long from, long to) {
        long sum = 0;
        for (long offset = from; offset < to; offset += 4) sum += segment.get(JAVA_INT, offset);
        return sum;
    }

    static void shift(MemorySegment from, MemorySegment to, long bytes) {
        for (long at = 0; at < bytes; at += 4) to.set(JAVA_INT_UNALIGNED, at, from.get(JAVA_INT_UNALIGNED, at) + 1);
    }

    static int throughView(byte[] bytes, ByteBuffer view, int value) {
        int before = bytes[1];
        view.putInt(0, value);
        int after = bytes[1];
        bytes[2] = 0;
        return before + after + view.getInt(0);
    }

    static void counters() {
        int[] ones = new int[300];
        Arrays.fill(ones, 1);
        for (int i = 0; i < Check.HOT / 10; i++) {
            Check.equal(200 + 200 + 100, trips(i, i + 200) + addUp(ones, i & 63, (i & 63) + 200) + addDown(ones, i + 299, i));
            checkScaled(i & 7, 100, 16, 1000);
        }
        Check.equal(77, trips(Long.MAX_VALUE - 77, Long.MAX_VALUE));
        Check.equal(77, trips(Long.MIN_VALUE, Long.MIN_VALUE + 77));
        Check.equal(0, trips(Long.MAX_VALUE, Long.MIN_VALUE + 100));
        Check.equal(0, addUp(ones, 5, 5) + addUp(ones, 1000, -1));
        Check.equal(300, addUp(ones, 1L << 32, (1L << 32) + 300));
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> addUp(ones, 0, (1L << 32) + 1));
        Check.equal(0, addUp(ones, Long.MAX_VALUE - 5, Long.MIN_VALUE + 100));
        Check.equal(34, addDown(ones, Long.MAX_VALUE, Long.MAX_VALUE - 100));
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> addDown(ones, Long.MIN_VALUE + 100, Long.MIN_VALUE));
        // The int wraps before it is widened, although both ends would pass as whole numbers.
        Check.fails(IndexOutOfBoundsException.class, () -> checkScaled(Integer.MAX_VALUE - 40, 100, 0, Long.MAX_VALUE));
        Check.equal(40, reached);
        Check.fails(IndexOutOfBoundsException.class, () -> checkScaled(0, 100, Long.MAX_VALUE - 80, Long.MAX_VALUE));
        Check.equal(9, reached);
    }

    static void segments(Arena arena) {
        MemorySegment segment = arena.allocate(JAVA_INT, 300), other = arena.allocate(JAVA_INT, 300);
        for (int i = 0; i < Check.HOT / 10; i++) {
            fill(segment, 300);
            shift(segment, other, 1200);
            Check.equal(3 * 299 * 150 + 300, sum(other, 0, 1200));
        }
        for (int lead = -40; lead <= 40; lead++) {
            fill(segment, 300);
            ByteBuffer model = ByteBuffer.wrap(segment.toArray(JAVA_BYTE)).order(ByteOrder.nativeOrder());
            for (int at = 40; at < 1040; at += Check.opaque(4)) model.putInt(at + lead, model.getInt(at) + 1);
            shift(segment.asSlice(40), segment.asSlice(40 + lead), 1000);
            Check.equal(model.array(), segment.toArray(JAVA_BYTE));
        }
        Check.equal(0, sum(segment, 1200, 1200));
        Check.fails(IllegalArgumentException.class, () -> sum(segment, 2, 1000));
        Check.fails(IndexOutOfBoundsException.class, () -> sum(segment, 0, 1201));
        segment.fill((byte) 0);
        Check.fails(IndexOutOfBoundsException.class, () -> fill(segment.asSlice(0, 800), 300));
        Check.equal(3 * 199 * 100, sum(segment, 0, 1200));
    }

    public static void main(String[] args) {
        counters();
        try (Arena arena = Arena.ofConfined()) {
            segments(arena);
        }
        byte[] bytes = new byte[4];
        for (int i = 0; i < Check.HOT; i++) {
            bytes[1] = 7;
            Check.equal(7 + 2 + 0x01020004, throughView(bytes, ByteBuffer.wrap(bytes), 0x01020304));
        }
        Check.done();
    }
}
