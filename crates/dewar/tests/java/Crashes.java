import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;
import jdk.internal.misc.Unsafe;

/** Ends the VM in the way that the first argument names. */
public class Crashes {
    static final Unsafe UNSAFE = Unsafe.getUnsafe();
    static final long UNMAPPED = 0x7000_0000_0000L;

    static int read(long address) {
        return UNSAFE.getInt(address);
    }

    static void copy(long address) {
        UNSAFE.copyMemory(null, address, new byte[64], Unsafe.ARRAY_BYTE_BASE_OFFSET, 64);
    }

    @SuppressWarnings("restricted")
    static void callC(String name, long argument) throws Throwable {
        var function = SymbolLookup.libraryLookup(System.getProperty("library"), Arena.global()).findOrThrow(name);
        Linker.nativeLinker().downcallHandle(function, FunctionDescriptor.ofVoid(ValueLayout.JAVA_LONG)).invokeExact(argument);
    }

    /** The VM asserts that a backtrace is an array of longs. */
    static void breakBacktrace() {
        Throwable broken = new Throwable();
        UNSAFE.putReference(broken, UNSAFE.objectFieldOffset(Throwable.class, "backtrace"), "not an array");
        broken.getStackTrace();
    }

    public static void main(String[] args) throws Throwable {
        Thread.currentThread().setName(System.getenv("SECRET"));
        long mapped = UNSAFE.allocateMemory(64);
        for (int i = 0; i < Check.HOT; i++) {
            read(mapped);
            copy(mapped);
        }
        switch (args[0]) {
            case "read" -> read(UNMAPPED);
            case "copy" -> copy(UNMAPPED);
            case "panic" -> breakBacktrace();
            case "handled" -> {
                callC("handle_faults", 0);
                Check.fails(NullPointerException.class, () -> System.out.print(((int[]) null).length));
                System.out.println("still null checks");
                callC("write_to", 0);
            }
            default -> callC(args[0], Check.opaque(0));
        }
    }
}
