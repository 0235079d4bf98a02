import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongUnaryOperator;

/** What programs call, and the optimizer inlines, mostly for what old class files cannot express. */
public final class Kit {
    private record Pair(int first, long second) {}

    /** The first three have one hash. */
    private static final String[] WORDS = {"Aa", "BB", "C#", "fox"};
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN);
    private static final MethodHandle ROTATE;

    static {
        try {
            MethodType type = MethodType.methodType(long.class, long.class, int.class);
            ROTATE = MethodHandles.lookup().findStatic(Long.class, "rotateLeft", type);
        } catch (ReflectiveOperationException impossible) {
            throw new AssertionError(impossible);
        }
    }

    private Kit() {}

    /** A digest that does not depend on identity. */
    public static int describe(Object object) {
        if (object == null) return 1;
        if (object instanceof Cell cell) return cell.digest();
        if (object instanceof Failure failure) return failure.code;
        if (object instanceof Number || object instanceof String) return object.hashCode();
        if (object instanceof Object[] objects) return describeAll(objects);
        return object.getClass().isArray() ? describeNumbers(object) : object.getClass().getName().hashCode();
    }

    private static int describeAll(Object[] objects) {
        int digest = 0;
        for (Object object : objects) digest = digest * 31 + (object instanceof Cell cell ? cell.i : describe(object));
        return digest;
    }

    private static int describeNumbers(Object array) {
        if (array instanceof int[] ints) return Arrays.hashCode(ints);
        if (array instanceof long[] longs) return Arrays.hashCode(longs);
        if (array instanceof float[] floats) return Arrays.hashCode(floats);
        if (array instanceof double[] doubles) return Arrays.hashCode(doubles);
        if (array instanceof byte[] bytes) return Arrays.hashCode(bytes);
        if (array instanceof short[] shorts) return Arrays.hashCode(shorts);
        if (array instanceof char[] chars) return Arrays.hashCode(chars);
        return Arrays.hashCode((boolean[]) array);
    }

    /** Now and then enters the runtime, where the stress options may collect or deoptimize. */
    public static void disturb(Inputs inputs) {
        if (--inputs.callsToDisturb == 0) inputs.garbage = new byte[2][0];
    }

    public static long throughRecord(int first, long second) {
        Pair pair = first < 0 ? new Pair(first, second) : new Pair(-first, first);
        return pair.first() * 3 + pair.second();
    }

    public static long throughLambda(int first, long second) {
        LongUnaryOperator operator = value -> value * first + 1;
        return operator.applyAsLong(second);
    }

    public static long throughHandle(int first, long second) throws Throwable {
        return (long) ROTATE.invokeExact(second, first);
    }

    public static long throughAtomic(int first, long second) {
        AtomicLong atomic = new AtomicLong(second);
        atomic.compareAndSet(first, 7);
        return atomic.getAndAdd(first) ^ atomic.get() << 1;
    }

    public static int throughList(int first, int second) {
        List<Integer> list = new ArrayList<>();
        list.add(first);
        list.add(second);
        int digest = 0;
        for (int element : list) digest = digest * 31 + element;
        return digest;
    }

    public static int match(Object object) {
        return switch (object) {
            case null -> 0;
            case Integer number when number > 0 -> number;
            case Cell.Big big -> big.extra;
            case CharSequence text -> text.length();
            default -> -1;
        };
    }

    public static boolean haveOneHash(Object one, Object other) {
        return one == other && System.identityHashCode(one) == other.hashCode();
    }

    public static String join(String text, int number) {
        return text.length() > 60 ? text.substring(30) : text + number;
    }

    /** Keeps texts that are joined in a loop from growing without end. */
    public static String clip(String text) {
        return text != null && text.length() > 60 ? text.substring(text.length() - 30) : text;
    }

    public static String word(int index) {
        return WORDS[index & WORDS.length - 1];
    }

    public static long getLong(byte[] bytes, int index) {
        return (long) LONGS.get(bytes, index);
    }

    public static void putLong(byte[] bytes, int index, long value) {
        LONGS.set(bytes, index, value);
    }

    public static float fma(float a, float b, float c) {
        return Math.fma(a, b, c);
    }

    /** Without the instruction, the JDK takes milliseconds for operands that are far apart. */
    public static double fma(double a, double b, double c) {
        return Math.fma((float) a, (double) (float) b, (float) c);
    }
}
