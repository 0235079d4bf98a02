import com.sun.jna.Callback;
import com.sun.jna.LastErrorException;
import com.sun.jna.Library;
import com.sun.jna.Memory;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.Structure;
import com.sun.jna.ptr.LongByReference;
import java.util.Arrays;
import java.util.Random;

/** JNA: interface and direct mapping, structures, errno, and callbacks on Java's threads and on C's. */
public class CLibrary {
    public interface Comparison extends Callback {
        int compare(Pointer first, Pointer second);
    }

    public interface Routine extends Callback {
        Pointer run(Pointer argument);
    }

    @Structure.FieldOrder({"quotient", "remainder"})
    public static class Division extends Structure implements Structure.ByValue {
        public int quotient;
        public int remainder;
    }

    public interface C extends Library {
        int snprintf(byte[] buffer, long size, String format, Object... arguments);
        void qsort(Pointer base, long count, long size, Comparison comparison);
        Division div(int dividend, int divisor);
        int close(int descriptor) throws LastErrorException;
        int pthread_create(LongByReference thread, Pointer attributes, Routine routine, Pointer argument);
        int pthread_join(long thread, Pointer result);
    }

    static native double ldexp(double value, int exponent);

    public static void main(String[] args) {
        C c = Native.load("c", C.class);
        byte[] text = new byte[64];
        c.snprintf(text, text.length, "%d %s %.2f", 42, "words", 2.5);
        System.out.println(Native.toString(text) + " " + c.div(17, 5).remainder);

        int[] numbers = new Random(1).ints(5000).toArray();
        try (Memory memory = new Memory(4L * numbers.length)) {
            memory.write(0, numbers, 0, numbers.length);
            c.qsort(memory, numbers.length, 4, (first, second) -> Integer.compare(first.getInt(0), second.getInt(0)));
            Arrays.sort(numbers);
            System.out.println("sorted " + Arrays.equals(numbers, memory.getIntArray(0, numbers.length)));
        }
        try {
            c.close(-1);
        } catch (LastErrorException e) {
            System.out.println("errno " + e.getErrorCode());
        }

        Thread main = Thread.currentThread();
        Routine routine = argument -> {
            System.gc();
            System.out.println("on another thread " + (Thread.currentThread() != main));
            return null;
        };
        LongByReference thread = new LongByReference();
        c.pthread_create(thread, null, routine, null);
        c.pthread_join(thread.getValue(), null);
        java.lang.ref.Reference.reachabilityFence(routine);

        Native.register("m");
        System.out.println(ldexp(3, 4));
    }
}
