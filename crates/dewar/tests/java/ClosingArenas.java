import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.concurrent.FutureTask;

/** Closing a shared arena stops a compiled loop that has moved its check of the arena out of the way. */
public class ClosingArenas {
    /** The C library unmaps a block of this size when it is freed. */
    static final int BYTES = 64 << 20;

    static long sum(MemorySegment segment, long rounds) {
        long sum = 0;
        for (long round = 0; round < rounds; round++) {
            for (int index = 0; index < 100; index++) {
                sum += segment.get(ValueLayout.JAVA_BYTE, index + (sum & 1));
            }
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        for (int attempt = 0; attempt < 3; attempt++) {
            Arena arena = Arena.ofShared();
            MemorySegment segment = arena.allocate(BYTES);
            for (int round = 0; round < Check.HOT / 10; round++) {
                Check.equal(0, sum(segment, 2));
            }
            FutureTask<Throwable> reader =
                new FutureTask<>(() -> Check.fails(IllegalStateException.class, () -> sum(segment, Long.MAX_VALUE)));
            Thread.ofPlatform().start(reader);
            Thread.sleep(50);
            arena.close();
            Check.equal("Already closed", reader.get().getMessage());
        }
        Check.done();
    }
}
