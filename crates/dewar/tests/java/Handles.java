import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandleInfo;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.invoke.WrongMethodTypeException;
import java.lang.reflect.Method;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Method handles and VarHandles, both as constants, which the optimizer inlines, and as plain values. */
public class Handles {
    static final MethodHandles.Lookup LOOKUP = MethodHandles.lookup();
    static final MethodHandle SUBTRACT, LENGTH, TO_STRING, SUPER_TO_STRING, CONSTRUCT, GET, SET_STATIC, SAFE_DIVIDE,
        FACTORIAL;
    static final VarHandle COUNT, REFERENCE, TOTAL;
    static final VarHandle BYTES = MethodHandles.arrayElementVarHandle(byte[].class);
    static final VarHandle STRINGS = MethodHandles.arrayElementVarHandle(Object[].class);
    static final VarHandle BIG_ENDIAN = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN);

    static {
        try {
            SUBTRACT = LOOKUP.findStatic(Handles.class, "subtract", methodType(long.class, long.class, int.class));
            LENGTH = LOOKUP.findVirtual(CharSequence.class, "length", methodType(int.class));
            TO_STRING = LOOKUP.findVirtual(Object.class, "toString", methodType(String.class));
            SUPER_TO_STRING = LOOKUP.findSpecial(Object.class, "toString", methodType(String.class), Handles.class);
            CONSTRUCT = LOOKUP.findConstructor(Handles.class, methodType(void.class, int.class));
            GET = LOOKUP.findGetter(Handles.class, "count", int.class);
            SET_STATIC = LOOKUP.findStaticSetter(Handles.class, "total", double.class);
            var binary = methodType(int.class, int.class, int.class);
            MethodHandle minusOne = MethodHandles.constant(int.class, -1);
            SAFE_DIVIDE = MethodHandles.catchException(LOOKUP.findStatic(Math.class, "floorDiv", binary),
                ArithmeticException.class, MethodHandles.dropArguments(minusOne, 0, ArithmeticException.class));
            FACTORIAL =
                MethodHandles.countedLoop(MethodHandles.identity(int.class), MethodHandles.constant(int.class, 1),
                    MethodHandles.dropArguments(LOOKUP.findStatic(Handles.class, "timesNext", binary), 2, int.class));
            COUNT = LOOKUP.findVarHandle(Handles.class, "count", int.class);
            REFERENCE = LOOKUP.findVarHandle(Handles.class, "reference", String.class);
            TOTAL = LOOKUP.findStaticVarHandle(Handles.class, "total", double.class);
        } catch (ReflectiveOperationException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    static double total;
    static boolean lazyInitialized;
    private int count;
    private String reference;

    Handles(int count) {
        this.count = count;
    }

    private static long subtract(long a, int b) {
        return a - b;
    }

    static int timesNext(int product, int index) {
        return product * (index + 1);
    }

    @Override
    public String toString() {
        return "overridden";
    }

    static class Lazy {
        static {
            lazyInitialized = true;
        }

        static void touch() {}
    }

    static void direct(int round) throws Throwable {
        Check.equal((1L << 40) - round, (long) SUBTRACT.invokeExact(1L << 40, round));
        Check.equal((Object) 2L, SUBTRACT.invoke((Object) 5, (byte) 3));
        Check.equal(3, (int) LENGTH.invokeExact((CharSequence) (round % 2 == 0 ? "abc" : new StringBuilder("def"))));
        Handles object = (Handles) CONSTRUCT.invokeExact(round);
        Check.equal(round, (int) GET.invokeExact(object));
        Check.equal("overridden", (String) TO_STRING.invokeExact((Object) object));
        SET_STATIC.invokeExact(round + 0.5);
        Check.equal(round + 0.5, total);
        Check.equal(round % 100 == 0 ? -1 : 100 / (round % 100), (int) SAFE_DIVIDE.invokeExact(100, round % 100));
        Check.equal(120, (int) FACTORIAL.invokeExact(5));
    }

    static void combinators() throws Throwable {
        MethodHandle[] all = {
            MethodHandles.insertArguments(SUBTRACT, 0, 10L),
            MethodHandles.permuteArguments(SUBTRACT, methodType(long.class, int.class, long.class), 1, 0),
            MethodHandles.filterArguments(SUBTRACT, 1, LENGTH),
            SUBTRACT.asSpreader(Object[].class, 2),
        };
        for (int round = 0; round < Check.HOT; round++) {
            Check.equal(7, (long) all[0].invokeExact(3));
            Check.equal(7, (long) all[1].invokeExact(3, 10L));
            Check.equal(7, (long) all[2].invoke(10, "abc"));
            Check.equal(7, (long) all[3].invokeExact(new Object[] {10L, 3}));
        }
        MethodHandle asList = LOOKUP.findStatic(Arrays.class, "asList", methodType(List.class, Object[].class));
        Check.equal(List.of(1, "b"), asList.invokeWithArguments(1, "b"));
        MethodHandle clone = LOOKUP.findVirtual(int[].class, "clone", methodType(Object.class));
        Check.equal(new int[] {4}, clone.invoke(new int[] {4}));
        MethodHandle inherited =
            LOOKUP.findVirtual(ArrayList.class, "stream", methodType(java.util.stream.Stream.class));
        Check.that(inherited.invoke(new ArrayList<>()) != null);
        MethodHandle invoker = LOOKUP.findVirtual(MethodHandle.class, "invokeExact", SUBTRACT.type());
        Check.equal(7, (long) invoker.invokeExact(SUBTRACT, 10L, 3));
    }

    static void linking() throws Throwable {
        Check.contains((String) SUPER_TO_STRING.invokeExact(new Handles(0)), "Handles@");
        MethodHandleInfo info = LOOKUP.revealDirect(LENGTH);
        Check.equal("invokeInterface java.lang.CharSequence.length:()int", info.toString());
        Check.equal(CharSequence.class.getMethod("length"), info.reflectAs(Method.class, LOOKUP));

        MethodHandle touch = LOOKUP.findStatic(Lazy.class, "touch", methodType(void.class));
        Check.that(!lazyInitialized);
        touch.invokeExact();
        Check.that(lazyInitialized);

        Check.fails(WrongMethodTypeException.class, () -> Check.opaque((int) SUBTRACT.invokeExact(1L, 2)));
        Check.fails(ClassCastException.class, () -> LENGTH.invoke((Object) 1));
        Check.fails(NullPointerException.class, () -> LENGTH.invoke(null));
        Check.fails(NoSuchMethodException.class, () -> LOOKUP.findStatic(Handles.class, "absent", SUBTRACT.type()));
        Check.fails(NoSuchFieldException.class, () -> LOOKUP.findGetter(Handles.class, "count", long.class));
        Check.fails(IllegalAccessException.class, () -> LOOKUP.findVirtual(Handles.class, "subtract", SUBTRACT.type()));
        Check.fails(IllegalAccessException.class, () -> LOOKUP.findGetter(String.class, "value", byte[].class));
    }

    static void variables() {
        Handles object = new Handles(1);
        Check.that(COUNT.compareAndSet(object, 1, 2) && !COUNT.compareAndSet(object, 1, 3));
        Check.equal(2, (int) COUNT.getAndAdd(object, 5));
        Check.equal(7, (int) COUNT.getAndBitwiseOr(object, 8));
        Check.equal(15, (int) COUNT.getVolatile(object));
        REFERENCE.setRelease(object, "first");
        Check.equal("first", (String) REFERENCE.compareAndExchange(object, "other", "second"));
        Check.equal("first", (String) REFERENCE.getAndSet(object, "third"));
        Check.equal("third", object.reference);
        TOTAL.setOpaque(1.5);
        Check.that((double) TOTAL.getAndAdd(1.0) == 1.5 && total == 2.5);

        byte[] bytes = new byte[11];
        BIG_ENDIAN.set(bytes, 1, 0x0102_0304_0506_0780L);
        Check.that(bytes[1] == 1 && BYTES.compareAndSet(bytes, 8, (byte) 0x80, (byte) 8) && bytes[9] == 0);
        Check.equal(0x0203_0405_0607_0800L, (long) BIG_ENDIAN.get(bytes, 2));
        VarHandle.fullFence();
    }

    public static void main(String[] args) throws Throwable {
        for (int round = 0; round < Check.HOT; round++) {
            direct(round);
            variables();
        }
        combinators();
        linking();
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> BIG_ENDIAN.get(new byte[8], 1));
        Check.fails(ArrayStoreException.class, () -> STRINGS.setVolatile((Object[]) new String[1], 0, (Object) 1));
        Check.fails(NullPointerException.class, () -> COUNT.set((Handles) null, 1));
        Check.done();
    }
}
