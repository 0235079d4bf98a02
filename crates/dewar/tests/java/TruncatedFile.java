import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;

/** Each way to access a mapped file throws InternalError once the file has been truncated. */
public class TruncatedFile {
    static final int SIZE = 1 << 16;
    static final Object LOCK = new Object();
    static volatile long sink;
    static volatile Object allocated;
    static int length;
    static volatile boolean isTruncated;

    /** In optimized code, the error comes at a later call. */
    static boolean faults(Check.Action access) throws Throwable {
        try {
            synchronized (LOCK) {
                access.run();
                if (isTruncated) Thread.sleep(1);
            }
            return false;
        } catch (InternalError expected) {
            Check.contains(expected.getMessage(), "unsafe memory access");
            return true;
        }
    }

    static long sum(ByteBuffer buffer, int bytes) {
        long sum = 0;
        for (int i = 0; i < bytes; i += 4) sum += buffer.getInt(i);
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        Path path = Files.createTempFile("mapped", "");
        try (FileChannel file = FileChannel.open(path, StandardOpenOption.READ, StandardOpenOption.WRITE, StandardOpenOption.DELETE_ON_CLOSE)) {
            MemorySegment segment = file.map(FileChannel.MapMode.READ_WRITE, 0, SIZE, Arena.global());
            ByteBuffer buffer = segment.asByteBuffer().order(ByteOrder.BIG_ENDIAN);
            byte[] bytes = new byte[256];
            int[] ints = new int[64];
            List<Check.Action> accesses = List.of(
                () -> sink = buffer.getInt(8192),
                // The error may come while the VM allocates.
                () -> allocated = new byte[length + (buffer.getInt(8192) & 1)],
                () -> allocated = new byte[2][length + (buffer.getInt(8192) & 1)],
                () -> buffer.putDouble(8192, 1),
                () -> sink = sum(buffer, 64),
                () -> buffer.get(0, bytes),
                () -> buffer.put(0, bytes),
                () -> buffer.asIntBuffer().get(0, ints),
                () -> segment.asSlice(0, 256).fill((byte) 0),
                () -> sink = (int) ValueLayout.JAVA_INT.varHandle().getAndAdd(segment, 0L, 0));
            for (int repeats : new int[] {1, Check.HOT}) {
                file.write(ByteBuffer.allocate(SIZE), 0);
                isTruncated = false;
                length = 1;
                for (int i = 0; i < repeats; i++) for (Check.Action access : accesses) Check.that(!faults(access));
                file.truncate(0);
                isTruncated = true;
                length = 8 << 20;
                for (Check.Action access : accesses) Check.that(faults(access) && !Thread.holdsLock(LOCK));
            }
        }
        Check.done();
    }
}
