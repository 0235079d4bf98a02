import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.VarHandle;

/** The handles that programs of Java source use, and make others from. */
public final class Handles {
    public static final MethodType TYPE = methodType(long.class, Inputs.class, int.class, long.class);
    public static final MethodHandle ROTATE = find(MethodHandles.lookup(), "rotate");
    public static final MethodHandle SHIFT = find(MethodHandles.lookup(), "shift");
    public static final MethodHandle IS_ODD = own("isOdd", methodType(boolean.class, Inputs.class, int.class));
    public static final MethodHandle REVERSE = own("reverse", methodType(long.class, long.class));
    public static final MethodHandle RECOVER = own("recover", methodType(long.class, RuntimeException.class));
    public static final MethodHandle CLEAN_UP = own("cleanUp", methodType(long.class, Throwable.class, long.class));

    public static final VarHandle CELL_I = field("i", int.class), CELL_J = field("l", long.class);
    public static final VarHandle CELL_B = field("b", byte.class), CELL_S = field("s", short.class);
    public static final VarHandle NEXT = field("next", Cell.class);
    public static final VarHandle ARRAY_I = MethodHandles.arrayElementVarHandle(int[].class);
    public static final VarHandle ARRAY_J = MethodHandles.arrayElementVarHandle(long[].class);

    private Handles() {}

    /** The static method of {@link #TYPE} in the class that made the lookup. */
    public static MethodHandle find(MethodHandles.Lookup lookup, String name) {
        return find(lookup, name, TYPE);
    }

    private static MethodHandle own(String name, MethodType type) {
        return find(MethodHandles.lookup(), name, type);
    }

    private static MethodHandle find(MethodHandles.Lookup lookup, String name, MethodType type) {
        try {
            return lookup.findStatic(lookup.lookupClass(), name, type);
        } catch (ReflectiveOperationException impossible) {
            throw new AssertionError(impossible);
        }
    }

    private static VarHandle field(String name, Class<?> type) {
        try {
            return MethodHandles.lookup().findVarHandle(Cell.class, name, type);
        } catch (ReflectiveOperationException impossible) {
            throw new AssertionError(impossible);
        }
    }

    private static long rotate(Inputs inputs, int distance, long value) {
        return Long.rotateLeft(value, distance);
    }

    private static long shift(Inputs inputs, int distance, long value) {
        return value >> distance;
    }

    private static boolean isOdd(Inputs inputs, int value) {
        return (value & 1) != 0;
    }

    private static long reverse(long value) {
        return Long.reverseBytes(value);
    }

    private static long recover(RuntimeException thrown) {
        return Kit.describe(thrown);
    }

    private static long cleanUp(Throwable thrown, long result) {
        Inputs.si += Kit.describe(thrown);
        return result + 1;
    }
}
