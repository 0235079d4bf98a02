import java.nio.ByteBuffer;
import jdk.internal.misc.Unsafe;

/** The JDK's internal Unsafe, on and off the heap. */
public class UnsafeAccess {
    static final Unsafe UNSAFE = Unsafe.getUnsafe();
    static final long NUMBER = UNSAFE.objectFieldOffset(UnsafeAccess.class, "number");
    static final long WIDE = UNSAFE.objectFieldOffset(UnsafeAccess.class, "wide");
    static final long REFERENCE = UNSAFE.objectFieldOffset(UnsafeAccess.class, "reference");

    static long shared;
    int number = 1;
    long wide;
    Object reference;

    static class Untouched {
        static int initializations;

        static {
            initializations++;
        }
    }

    /** Plain and unsafe accesses to one field must see each other. */
    static void fields(UnsafeAccess object, int round) {
        object.number = round;
        Check.equal(round, UNSAFE.getAndAddInt(object, NUMBER, 1));
        Check.equal(round + 1, object.number);
        UNSAFE.putInt(object, NUMBER, 5);
        Check.equal(5, object.number);
        Check.that(
            !UNSAFE.compareAndSetInt(object, NUMBER, 4, 6) && UNSAFE.compareAndExchangeInt(object, NUMBER, 5, 6) == 5);
        UNSAFE.putLongVolatile(object, WIDE, -1L << 40);
        Check.that(
            UNSAFE.compareAndSetLong(object, WIDE, -1L << 40, round) && UNSAFE.getAndSetLong(object, WIDE, 0) == round);

        // The object is old and the values are young, so each kind of store needs its barrier.
        Check.equal(new int[] {round}, UNSAFE.getReference(object, REFERENCE));
        switch (round % 3) {
            case 0 -> UNSAFE.putReference(object, REFERENCE, new int[] {round + 1});
            case 1 -> UNSAFE.getAndSetReference(object, REFERENCE, new int[] {round + 1});
            default ->
                Check.that(UNSAFE.compareAndSetReference(object, REFERENCE, object.reference, new int[] {round + 1}));
        }
    }

    static void arrays() {
        byte[] bytes = new byte[16];
        long base = Unsafe.ARRAY_BYTE_BASE_OFFSET;
        UNSAFE.putLongUnaligned(bytes, base + 3, 0x0807_0605_0403_8281L);
        Check.that(bytes[3] == (byte) 0x81 && bytes[10] == 8 && bytes[11] == 0);
        Check.equal(0x8281, UNSAFE.getChar(bytes, base + 3));
        Check.equal((short) 0x8281, UNSAFE.getShort(bytes, base + 3));
        bytes[0] = 9;
        Check.equal(9, UNSAFE.getByte(bytes, base));
        String[] strings = {"a", "b"};
        Check.equal(
            "b", UNSAFE.getReference(strings, Unsafe.ARRAY_OBJECT_BASE_OFFSET + Unsafe.ARRAY_OBJECT_INDEX_SCALE));
    }

    static void offHeap(long address) {
        UNSAFE.setMemory(address, 16, (byte) -1);
        UNSAFE.putDouble(address, 1.5);
        Check.equal(0x3FF8_0000_0000_0000L, UNSAFE.getLong(null, address));
        int[] ints = new int[4];
        UNSAFE.copyMemory(null, address, ints, Unsafe.ARRAY_INT_BASE_OFFSET, 12);
        Check.that(ints[1] == 0x3FF8_0000 && ints[2] == -1 && ints[3] == 0);
    }

    static void classes() throws Exception {
        var field = UnsafeAccess.class.getDeclaredField("shared");
        UNSAFE.putLong(UNSAFE.staticFieldBase(field), UNSAFE.staticFieldOffset(field), 77);
        Check.equal(77, shared);
        Check.equal(0, ((UnsafeAccess) UNSAFE.allocateInstance(UnsafeAccess.class)).number);
        Check.fails(InstantiationException.class, () -> UNSAFE.allocateInstance(Runnable.class));
        Check.fails(IllegalAccessException.class, () -> UNSAFE.allocateInstance(Class.class));
        Check.that(Check.fails(InstantiationException.class, () -> UNSAFE.allocateInstance(int.class)).getMessage() == null);
        Check.that(UNSAFE.shouldBeInitialized(Untouched.class));
        UNSAFE.ensureClassInitialized(Untouched.class);
        Check.that(!UNSAFE.shouldBeInitialized(Untouched.class) && Untouched.initializations == 1);
        Check.fails(Exception.class, () -> UNSAFE.throwException(new Exception()));
        Check.that(UNSAFE.addressSize() == 8 && Integer.bitCount(UNSAFE.pageSize()) == 1 && !UNSAFE.isBigEndian());
    }

    static void swapsOverlapping(int from, int to) {
        int length = 2000;
        int[] numbers = new int[length + 3];
        for (int index = 0; index < numbers.length; index++) numbers[index] = index;
        long base = Unsafe.ARRAY_INT_BASE_OFFSET;
        UNSAFE.copySwapMemory(numbers, base + 4L * from, numbers, base + 4L * to, 4L * length, 4);
        for (int index = 0; index < length; index++) Check.equal(Integer.reverseBytes(from + index), numbers[to + index]);
    }

    public static void main(String[] args) throws Exception {
        UnsafeAccess object = new UnsafeAccess();
        object.reference = new int[] {0};
        System.gc();
        long address = UNSAFE.reallocateMemory(UNSAFE.allocateMemory(8), 16);
        for (int round = 0; round < Check.HOT; round++) {
            fields(object, round);
            arrays();
            offHeap(address);
        }
        UNSAFE.freeMemory(address);
        classes();

        int[] swapped = new int[100];
        ByteBuffer.allocateDirect(400).putInt(396, 0x0102_0304).asIntBuffer().get(swapped);
        Check.equal(0x0102_0304, swapped[99]);
        swapsOverlapping(0, 3);
        swapsOverlapping(3, 0);
        Check.done();
    }
}
