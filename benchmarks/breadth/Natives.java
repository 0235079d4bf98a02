import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.nio.ByteBuffer;
import java.util.concurrent.Callable;

/** JNI and the foreign API, in both directions. The size counts calls or elements. */
@SuppressWarnings("restricted")
final class Natives {
    static {
        System.loadLibrary("natives");
    }

    private static final MethodHandle ADD = downcall("add", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT));
    private static final MethodHandle CALL_BACK = downcall("call_back", FunctionDescriptor.of(JAVA_LONG, ADDRESS, JAVA_INT));

    private int count = 3;

    private static native int add(int a, int b);

    private static native long callBack(int times);

    private native int inspect(String text, int[] numbers);

    private static int twice(int value) {
        return 2 * value;
    }

    private static MethodHandle downcall(String name, FunctionDescriptor descriptor) {
        return Linker.nativeLinker().downcallHandle(SymbolLookup.loaderLookup().findOrThrow(name), descriptor);
    }

    static Callable<Long> jniDown(int size) {
        return () -> {
            int sum = 0;
            for (int i = 0; i < size; i++) {
                sum = add(sum, i);
            }
            return (long) sum;
        };
    }

    static Callable<Long> jniUp(int size) {
        return () -> callBack(size);
    }

    static Callable<Long> jniAccess(int size) {
        Natives natives = new Natives();
        int[] numbers = {1, 2, 3, 4};
        return () -> {
            long sum = 0;
            for (int i = 0; i < size; i++) {
                sum += natives.inspect("a short string", numbers);
            }
            return sum;
        };
    }

    static Callable<Long> foreignDown(int size) {
        return () -> {
            int sum = 0;
            try {
                for (int i = 0; i < size; i++) {
                    sum = (int) ADD.invokeExact(sum, i);
                }
            } catch (Throwable e) {
                throw new AssertionError(e);
            }
            return (long) sum;
        };
    }

    static Callable<Long> foreignUp(int size) throws ReflectiveOperationException {
        FunctionDescriptor descriptor = FunctionDescriptor.of(JAVA_INT, JAVA_INT);
        MethodHandle twice = MethodHandles.lookup().findStatic(Natives.class, "twice", descriptor.toMethodType());
        MemorySegment stub = Linker.nativeLinker().upcallStub(twice, descriptor, Arena.global());
        return () -> {
            try {
                return (long) CALL_BACK.invokeExact(stub, size);
            } catch (Throwable e) {
                throw new AssertionError(e);
            }
        };
    }

    static Callable<Long> segments(int size) {
        return () -> {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment segment = arena.allocate(JAVA_INT, size);
                for (int i = 0; i < size; i++) {
                    segment.setAtIndex(JAVA_INT, i, i ^ 5);
                }
                long sum = 0;
                for (long offset = 0; offset < segment.byteSize(); offset += 4) {
                    sum += segment.get(JAVA_INT, offset);
                }
                return sum;
            }
        };
    }

    static Callable<Long> buffers(int size) {
        ByteBuffer[] buffers = {ByteBuffer.allocate(13 * size), ByteBuffer.allocateDirect(13 * size)};
        return () -> {
            long sum = 0;
            for (ByteBuffer buffer : buffers) {
                buffer.clear();
                for (int i = 0; i < size; i++) {
                    buffer.put((byte) i).putInt(i).putLong(3L * i);
                }
                for (buffer.flip(); buffer.hasRemaining(); ) {
                    sum += buffer.get() + buffer.getInt() + buffer.getLong();
                }
            }
            return sum;
        };
    }
}
