import static java.lang.foreign.MemoryLayout.sequenceLayout;
import static java.lang.foreign.MemoryLayout.structLayout;
import static java.lang.foreign.ValueLayout.*;
import static java.lang.invoke.MethodType.methodType;

import java.lang.foreign.*;
import java.lang.foreign.Linker.Option;
import java.lang.invoke.*;
import java.util.*;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;

/** The foreign function API's linker: calls to libc and to foreign.c, and calls back. */
@SuppressWarnings("restricted")
public class Foreign {
    static final Linker LINKER = Linker.nativeLinker();
    static final SymbolLookup SYMBOLS =
            SymbolLookup.libraryLookup(System.getProperty("library"), Arena.global()).or(LINKER.defaultLookup());
    static final int ERANGE = 34, C_CONTROL_WORD = 0x037F;
    static final double[] OPERANDS = {1, 0x1p-53 + 0x1p-100};

    static final AddressLayout INT_POINTER = ADDRESS.withTargetLayout(JAVA_INT);
    static final StructLayout DOUBLES = structLayout(JAVA_DOUBLE, JAVA_DOUBLE);
    static final FunctionDescriptor COMPARATOR = FunctionDescriptor.of(JAVA_INT, INT_POINTER, INT_POINTER);
    static final FunctionDescriptor CALLER = FunctionDescriptor.ofVoid(ADDRESS);

    static final MethodHandle LABS = link("labs", FunctionDescriptor.of(JAVA_LONG, JAVA_LONG));
    static final MethodHandle CRITICAL_LABS =
            link("labs", FunctionDescriptor.of(JAVA_LONG, JAVA_LONG), Option.critical(false));
    static final MethodHandle LDEXP = link("ldexp", FunctionDescriptor.of(JAVA_DOUBLE, JAVA_DOUBLE, JAVA_INT));
    static final MethodHandle STRLEN = link("strlen", FunctionDescriptor.of(JAVA_LONG, ADDRESS), Option.critical(true));
    static final MethodHandle DIV =
            link("div", FunctionDescriptor.of(structLayout(JAVA_INT, JAVA_INT), JAVA_INT, JAVA_INT));
    static final MethodHandle QSORT = link("qsort", FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS));
    static final MethodHandle CALL = link("call", CALLER);
    static final MethodHandle CALL_ON_NEW_THREAD = link("call_twice_on_new_thread", CALLER);
    static final MethodHandle CONTROL_WORD_AFTER = link("control_word_after", FunctionDescriptor.of(JAVA_INT, ADDRESS));

    static MethodHandle link(String name, FunctionDescriptor descriptor, Option... options) {
        return LINKER.downcallHandle(SYMBOLS.findOrThrow(name), descriptor, options);
    }

    static MemorySegment stub(Check.Action action, Arena arena) throws ReflectiveOperationException {
        MethodHandle run = MethodHandles.lookup().findVirtual(Check.Action.class, "run", methodType(void.class));
        // An upcall's target may not declare exceptions, and a bound handle has no declaration.
        return LINKER.upcallStub(run.bindTo(action), FunctionDescriptor.ofVoid(), arena);
    }

    static MemorySegment stub(String method, FunctionDescriptor descriptor, Arena arena) throws Throwable {
        MethodHandle target = MethodHandles.lookup().findStatic(Foreign.class, method, descriptor.toMethodType());
        return LINKER.upcallStub(target, descriptor, arena);
    }

    /** Calls `target` by way of the C function `through`. */
    static MethodHandle through(String through, MethodHandle target, FunctionDescriptor descriptor) {
        MethodHandle call = link(through, descriptor.insertArgumentLayouts(0, ADDRESS));
        int position = descriptor.returnLayout().orElseThrow() instanceof GroupLayout ? 1 : 0;
        return MethodHandles.insertArguments(call, position, LINKER.upcallStub(target, descriptor, Arena.global()));
    }

    static int compare(MemorySegment first, MemorySegment second) {
        return Integer.compare(first.get(JAVA_INT, 0), second.get(JAVA_INT, 0));
    }

    static void hotCalls(int round, MemorySegment numbers, MemorySegment comparator) throws Throwable {
        Check.equal(round + (1L << 40), (long) LABS.invokeExact(-round - (1L << 40)));
        Check.equal(round, (long) CRITICAL_LABS.invokeExact((long) -round));
        Check.equal(round * 8.0, (double) LDEXP.invokeExact((double) round, 3));
        byte[] text = new byte[20];
        Arrays.fill(text, 0, 2 + round % 17, (byte) 'x');
        Check.equal(round % 17, (long) STRLEN.invokeExact(MemorySegment.ofArray(text).asSlice(2)));
        var division = (MemorySegment) DIV.invokeExact(SegmentAllocator.prefixAllocator(numbers), -round, 7);
        Check.equal(new int[] {-round / 7, -round % 7}, division.toArray(JAVA_INT));

        MemorySegment.copy(new int[] {round + 1, -1, round}, 0, numbers, JAVA_INT, 0, 3);
        QSORT.invokeExact(numbers, 3L, 4L, comparator);
        Check.equal(new int[] {-1, round, round + 1}, numbers.toArray(JAVA_INT));
        Check.equal(C_CONTROL_WORD, (int) CONTROL_WORD_AFTER.invokeExact(MemorySegment.NULL));
        hasJavaRounding();
    }

    static void hasJavaRounding() {
        Check.equal(1 + 0x1p-52, OPERANDS[0] + OPERANDS[1]);
    }

    static void struct(Arena arena, String name, StructLayout layout, ValueLayout... parts) throws Throwable {
        var descriptor = FunctionDescriptor.of(layout, layout);
        MethodHandle next = link("next_" + name, descriptor);
        MethodHandle indirect = through("through_" + name, next.bindTo(arena), descriptor);
        MemorySegment given = arena.allocate(layout), expected = arena.allocate(layout);
        long offset = 0;
        for (int index = 0; index < parts.length; offset += parts[index++].byteSize()) {
            VarHandle part = parts[index].varHandle();
            part.set(given, offset, (byte) (10 * index - 7));
            part.set(expected, offset, (byte) (11 * index - 6));
        }
        for (MethodHandle function : List.of(next, indirect)) {
            Check.equal(-1, expected.mismatch((MemorySegment) function.invoke(arena, given)));
        }
    }

    static void structs(Arena arena) throws Throwable {
        struct(arena, "Longs", structLayout(JAVA_LONG, JAVA_LONG), JAVA_LONG, JAVA_LONG);
        struct(arena, "Doubles", DOUBLES, JAVA_DOUBLE, JAVA_DOUBLE);
        struct(arena, "DoubleLong", structLayout(JAVA_DOUBLE, JAVA_LONG), JAVA_DOUBLE, JAVA_LONG);
        struct(arena, "LongDouble", structLayout(JAVA_LONG, JAVA_DOUBLE), JAVA_LONG, JAVA_DOUBLE);
        struct(arena, "Floats", structLayout(sequenceLayout(3, JAVA_FLOAT)), repeat(3, JAVA_FLOAT));
        struct(arena, "Bytes", structLayout(sequenceLayout(3, JAVA_BYTE)), repeat(3, JAVA_BYTE));
        struct(arena, "Large", structLayout(sequenceLayout(5, JAVA_LONG)), repeat(5, JAVA_LONG));
    }

    static ValueLayout[] repeat(int count, ValueLayout layout) {
        return Collections.nCopies(count, layout).toArray(ValueLayout[]::new);
    }

    static void scalars() throws Throwable {
        var bytes = FunctionDescriptor.of(JAVA_BYTE, JAVA_BYTE);
        Check.equal(-5, (byte) through("through_char", MethodHandles.identity(byte.class), bytes).invoke((byte) -5));
        var floats = FunctionDescriptor.of(JAVA_FLOAT, JAVA_FLOAT);
        Check.equal(0.1f, (float) through("through_float", MethodHandles.identity(float.class), floats).invoke(0.1f));

        var many = FunctionDescriptor.of(JAVA_DOUBLE, JAVA_INT, JAVA_DOUBLE, JAVA_LONG, JAVA_FLOAT, JAVA_BYTE)
                .appendArgumentLayouts(JAVA_SHORT, JAVA_CHAR, JAVA_BOOLEAN)
                .appendArgumentLayouts(repeat(6, JAVA_DOUBLE))
                .appendArgumentLayouts(JAVA_FLOAT, JAVA_DOUBLE, JAVA_INT, JAVA_LONG);
        List<Object> arguments = List.of(
                -1, 2.5, 3L << 33, 4.5f, (byte) -5, (short) -6, '\uff07', true,
                9.5, 10.5, 11.5, 12.5, 13.5, 14.5, 15.5f, 16.5, -17, -18L << 33);
        double expected = 0;
        for (int index = 0; index < arguments.size(); index++) {
            expected += (index + 1) * switch (arguments.get(index)) {
                case Number number -> number.doubleValue();
                case Character character -> (double) character;
                default -> 1.0;
            };
        }
        MethodHandle weigh = link("weigh", many);
        Check.equal(expected, (double) weigh.invokeWithArguments(arguments));
        Check.equal(expected, (double) through("through_many", weigh, many).invokeWithArguments(arguments));
    }

    static void variadics(Arena arena) throws Throwable {
        var descriptor = FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_LONG, ADDRESS)
                .appendArgumentLayouts(JAVA_INT, JAVA_DOUBLE, ADDRESS, JAVA_LONG, JAVA_INT, JAVA_DOUBLE);
        MemorySegment text = arena.allocate(64), format = arena.allocateFrom("%d %.2f %s %ld %d %g");
        Object length = link("snprintf", descriptor, Option.firstVariadicArg(3))
                .invoke(text, 64L, format, -1, 2.5, arena.allocateFrom("three"), 1L << 40, 5, 0.125);
        Check.equal("-1 2.50 three 1099511627776 5 0.125", text.getString(0));
        Check.equal(text.getString(0).length(), (int) length);
    }

    static void capturedErrno(Arena arena) throws Throwable {
        Option errno = Option.captureCallState("errno");
        MemorySegment state = arena.allocate(Option.captureStateLayout());
        MethodHandle strtod = link("strtod", FunctionDescriptor.of(JAVA_DOUBLE, ADDRESS, ADDRESS), errno);
        Object huge = strtod.invoke(state, arena.allocateFrom("-1e999"), MemorySegment.NULL);
        Check.equal(Double.NEGATIVE_INFINITY, (double) huge);
        Check.equal(ERANGE, state.get(JAVA_INT, 0));
        Check.equal(-1, (int) link("close", FunctionDescriptor.of(JAVA_INT, JAVA_INT), errno).invoke(state, -1));

        int[] onHeap = new int[2];
        MethodHandle fail = link("fail_with", FunctionDescriptor.of(DOUBLES, JAVA_INT), errno, Option.critical(true));
        var pair = (MemorySegment) fail.invoke(arena, MemorySegment.ofArray(onHeap).asSlice(4), 77);
        Check.equal(new double[] {77, -77}, pair.toArray(JAVA_DOUBLE));
        Check.equal(new int[] {0, 77}, onHeap);
    }

    static void heapAccess(Arena arena) throws Throwable {
        int[] numbers = {1, 2, 4, 8, 16, 32, 64, 0};
        List<Object> pointers = new ArrayList<>();
        for (int index = 0; index < numbers.length; index++) {
            pointers.add(MemorySegment.ofArray(numbers).asSlice(4 * index));
        }
        pointers.set(1, arena.allocateFrom(JAVA_INT, 1000));
        link("add_up", FunctionDescriptor.ofVoid(repeat(8, ADDRESS)), Option.critical(true))
                .invokeWithArguments(pointers);
        Check.equal(1125, numbers[7]);
    }

    /** Each level keeps an object alive under C frames, and the innermost collects and looks at the stack. */
    static void nested(int depth) throws Throwable {
        if (depth == 0) {
            System.gc();
            List<String> names = new ArrayList<>();
            StackWalker.getInstance().forEach(frame -> names.add(frame.getMethodName()));
            Check.equal(4, Collections.frequency(names, "nested"));
            Check.equal("main", List.of(new Throwable().getStackTrace()).getLast().getMethodName());
            return;
        }
        int[] young = {depth};
        try (Arena arena = Arena.ofConfined()) {
            CALL.invokeExact(stub(() -> { nested(depth - 1); young[0]++; }, arena));
        }
        Check.equal(depth + 1, young[0]);
    }

    /** A result survives the wait for a collection that began during its call. */
    static void collectionsDuringCalls() throws Throwable {
        AtomicBoolean done = new AtomicBoolean();
        Thread collector = new Thread(() -> {
            for (int round = 0; round < 5; round++) System.gc();
            done.set(true);
        });
        collector.start();
        for (int round = 0; !done.get(); round++) {
            double[] young = {round};
            Check.equal(2.0 * round, (double) LDEXP.invokeExact(young[0], 1));
            Check.equal(round, (long) LABS.invokeExact((long) -young[0]));
        }
    }

    static void nativeThreads() throws Throwable {
        List<Thread> seen = new CopyOnWriteArrayList<>();
        try (Arena arena = Arena.ofShared()) {
            CALL_ON_NEW_THREAD.invokeExact(stub(() -> {
                System.gc();
                hasJavaRounding();
                Check.equal(3, (long) LABS.invokeExact(-3L));
                seen.add(Thread.currentThread());
            }, arena));
        }
        Thread attached = seen.getFirst();
        Check.equal(List.of(attached, attached), seen);
        Check.that(attached != Thread.currentThread() && attached.isDaemon() && !attached.isAlive());
    }

    static void freedStubs() throws Throwable {
        Set<Long> addresses = new HashSet<>();
        int[] sum = {0};
        for (int round = 1; round <= 100; round++) {
            int amount = round;
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment stub = stub(() -> sum[0] += amount, arena);
                addresses.add(stub.address());
                CALL.invokeExact(stub);
            }
        }
        Check.equal(5050, sum[0]);
        Check.that(addresses.size() < 50);
    }

    static void end(String how, Arena arena) throws Throwable {
        switch (how) {
            case "throw" -> CALL.invoke(stub(() -> { throw new IllegalStateException("in an upcall"); }, arena));
            case "exit" -> CALL_ON_NEW_THREAD.invoke(stub(() -> System.exit(7), arena));
            case "critical" -> link("call", CALLER, Option.critical(false)).invoke(stub(() -> {}, arena));
            default -> {
                long address = stub(() -> {}, arena).address();
                arena.close();
                CALL.invoke(MemorySegment.ofAddress(address));
            }
        }
    }

    public static void main(String[] args) throws Throwable {
        Arena arena = Arena.ofConfined();
        if (args.length > 0) end(args[0], arena);
        MemorySegment numbers = arena.allocate(JAVA_INT, 3), comparator = stub("compare", COMPARATOR, arena);
        for (int round = 0; round < Check.HOT; round++) hotCalls(round, numbers, comparator);
        Check.equal(C_CONTROL_WORD, (int) CONTROL_WORD_AFTER.invokeExact(stub(Foreign::hasJavaRounding, arena)));
        structs(arena);
        scalars();
        variadics(arena);
        capturedErrno(arena);
        heapAccess(arena);
        nested(3);
        collectionsDuringCalls();
        nativeThreads();
        freedStubs();
        Check.done();
    }
}
