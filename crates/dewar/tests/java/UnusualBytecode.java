import static java.lang.classfile.ClassFile.ACC_STATIC;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassFile;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.classfile.TypeKind;
import java.lang.classfile.instruction.DiscontinuedInstruction.JsrInstruction;
import java.lang.classfile.instruction.DiscontinuedInstruction.RetInstruction;
import java.lang.constant.ClassDesc;
import java.lang.constant.DirectMethodHandleDesc;
import java.lang.constant.DynamicConstantDesc;
import java.lang.constant.MethodHandleDesc;
import java.util.function.Consumer;
import java.util.function.IntUnaryOperator;

/** Legal code that today's javac does not write, each piece beside Java that means the same. */
public class UnusualBytecode {
    static final int JAVA_5 = 49, JAVA_25 = 69;
    static final ClassDesc SELF = Generated.type("Function");

    static IntUnaryOperator function(int version, Consumer<CodeBuilder> body) {
        return Generated.function(version, body, _ -> {});
    }

    static void agree(IntUnaryOperator expected, IntUnaryOperator generated) {
        for (int round = 0; round < Check.HOT; round++)
            Check.equal(expected.applyAsInt(round % 300), generated.applyAsInt(round % 300));
    }

    /** A finally block as a subroutine, which calls another. Its three callers keep different types in slot 2. */
    static void subroutines() {
        agree(x -> x % 3 == 0 ? 1 : ((x + 5) * 2 + 5) * 2 + 12 / (x % 3), function(JAVA_5, code -> {
            Label start = code.newLabel(), end = code.newLabel(), handler = code.newLabel();
            Label outer = code.newLabel(), inner = code.newLabel();
            code.labelBinding(start).bipush(12).iload(0).iconst_3().irem().idiv().istore(2).labelBinding(end)
                .with(JsrInstruction.of(outer)).with(JsrInstruction.of(outer)).iload(0).iload(2).iadd().ireturn()
                .labelBinding(handler).astore(2).with(JsrInstruction.of(outer))
                .aload(2).instanceOf(Generated.type("java.lang.ArithmeticException")).ireturn()
                .labelBinding(outer).astore(3).iinc(0, 5).with(JsrInstruction.of(inner)).with(RetInstruction.of(3))
                .labelBinding(inner).astore(300).iload(0).iconst_2().imul().istore(0).with(RetInstruction.of(300))
                .exceptionCatchAll(start, end, handler);
        }));
    }

    /** A hot loop inside a subroutine that allocates, so its return address is live across collections. */
    static void loopInSubroutine() {
        IntUnaryOperator count = function(JAVA_5, code -> {
            Label subroutine = code.newLabel(), loop = code.newLabel();
            code.iconst_0().istore(1).with(JsrInstruction.of(subroutine)).iinc(1, 7).iload(1).ireturn()
                .labelBinding(subroutine).astore(2)
                .labelBinding(loop).iconst_2().newarray(TypeKind.LONG).arraylength().iload(1).iadd().istore(1)
                .iinc(0, -1).iload(0).ifgt(loop).with(RetInstruction.of(2));
        });
        Check.equal(Check.HOT * 40 + 7, count.applyAsInt(Check.HOT * 20));
    }

    static int twoEntries(int x) {
        int total = 0;
        for (boolean skip = x % 2 == 1; ; skip = false) {
            if (!skip) total = total * 3 + 1;
            total ^= x;
            if (--x <= 0) return total;
        }
    }

    static void irreducibleLoop() {
        IntUnaryOperator generated = function(JAVA_25, code -> {
            Label first = code.newLabel(), second = code.newLabel();
            code.iconst_0().istore(1).iload(0).iconst_1().iand().ifne(second)
                .labelBinding(first).iload(1).iconst_3().imul().iconst_1().iadd().istore(1)
                .labelBinding(second).iload(1).iload(0).ixor().istore(1).iinc(0, -1).iload(0).ifgt(first)
                .iload(1).ireturn();
        });
        Check.equal(twoEntries(Check.HOT * 20 + 1), generated.applyAsInt(Check.HOT * 20 + 1));
        agree(UnusualBytecode::twoEntries, generated);
    }

    static void oddControlFlow() {
        // The loop's header is the first instruction.
        agree(x -> x % 7 - 7, function(JAVA_25, code -> {
            Label start = code.newBoundLabel();
            code.iinc(0, -7).iload(0).ifge(start).iload(0).ireturn();
        }));
        // The loop keeps its sum, and a reference, on the stack.
        agree(x -> x * (x + 1) / 2 + 3, function(JAVA_25, code -> {
            Label loop = code.ldc("abc").iconst_0().newBoundLabel();
            code.iload(0).iadd().iinc(0, -1).iload(0).ifgt(loop)
                .swap().invokevirtual(CD_String, "length", Generated.signature("()I")).iadd().ireturn();
        }));
        // A handler is also reached by falling into it, and covers itself.
        agree(x -> x == 0 ? 1 : x, function(JAVA_25, code -> {
            Label handler = code.aconst_null().newBoundLabel();
            code.pop().iinc(0, 1).iconst_1().iload(0).iconst_1().isub().idiv().pop();
            Label end = code.newBoundLabel();
            code.iload(0).iconst_1().isub().ireturn().exceptionCatchAll(handler, end, handler);
        }));
    }

    /** In old classes, a handler that covers only dead code is not verified, and may be anything. */
    static void deadHandlers() {
        for (int version : new int[] {49, 50}) {
            byte[] bytes = ClassFile.of(ClassFile.StackMapsOption.DROP_STACK_MAPS, ClassFile.DeadCodeOption.KEEP_DEAD_CODE)
                .build(SELF, builder -> builder.withVersion(version, 0).withMethodBody("body", Generated.signature("(I)I"),
                    ClassFile.ACC_PUBLIC | ClassFile.ACC_STATIC, code -> {
                        Label live = code.newLabel(), dead = code.iload(0).iconst_2().goto_(live).newBoundLabel();
                        Label nonsense = code.nop().newBoundLabel();
                        code.pop().dconst_0().areturn().labelBinding(live).imul().ireturn();
                        code.exceptionCatchAll(dead, nonsense, nonsense).exceptionCatchAll(dead, nonsense, live);
                    }));
            Class<?> defined = new Generated().define("Function", bytes);
            agree(x -> 2 * x, x -> {
                try {
                    return (int) defined.getMethod("body", int.class).invoke(null, x);
                } catch (ReflectiveOperationException unexpected) {
                    throw new AssertionError(unexpected);
                }
            });
        }
    }

    /** Applies a shuffle to the digits 1, 2, 3 and the argument's last digit, and reads the stack as one number. */
    static void shuffle(Consumer<CodeBuilder> instruction, String result) {
        agree(x -> Integer.parseInt(result.replace('x', (char) ('0' + x % 10))), function(JAVA_25, code -> {
            instruction.accept(code.iconst_1().iconst_2().iconst_3().iload(0).bipush(10).irem());
            for (int depth = 1, scale = 10; depth < result.length(); depth++, scale *= 10) {
                code.swap().loadConstant(scale).imul().iadd();
            }
            code.ireturn();
        }));
    }

    static void stackShuffles() {
        shuffle(CodeBuilder::swap, "12x3");
        shuffle(CodeBuilder::pop2, "12");
        shuffle(CodeBuilder::dup_x1, "12x3x");
        shuffle(CodeBuilder::dup_x2, "1x23x");
        shuffle(CodeBuilder::dup2, "123x3x");
        shuffle(CodeBuilder::dup2_x1, "13x23x");
        shuffle(CodeBuilder::dup2_x2, "3x123x");
        // The same with two-slot values and a reference among them.
        agree(x -> x + 2 + 1 - x * 2, function(JAVA_25, code -> code.ldc("ab").iload(0).i2l().dup2_x1().pop2()
            .invokevirtual(CD_String, "length", Generated.signature("()I")).i2l().ladd().dconst_1().dup2_x2().pop2()
            .l2d().dadd().d2i().iload(0).dup().iadd().isub().ireturn()));
    }

    /** Stores and returns narrow an int to the declared type. */
    static void narrowing(ClassDesc type, IntUnaryOperator narrow) {
        var identity = java.lang.constant.MethodTypeDesc.of(type, CD_int);
        TypeKind kind = TypeKind.from(type);
        agree(x ->
                3 * narrow.applyAsInt(x * 999),
            Generated.function(JAVA_25,
                code ->
                    code.iload(0)
                    .sipush(999)
                    .imul()
                    .istore(0)
                    .iload(0)
                    .putstatic(SELF, "field", type)
                    .getstatic(SELF, "field", type)
                    .iload(0)
                    .invokestatic(SELF, "identity", identity)
                    .iadd()
                    .iconst_1()
                    .newarray(kind)
                    .dup()
                    .iconst_0()
                    .iload(0)
                    .arrayStore(kind)
                    .iconst_0()
                    .arrayLoad(kind)
                    .iadd()
                    .ireturn(),
                builder ->
                    builder.withField("field", type, ACC_STATIC)
                    .withMethodBody("identity", identity, ACC_STATIC, code -> code.iload(0).ireturn())));
    }

    static void largeMethod() {
        // Far slots need `wide`, and a jump over this much code needs `goto_w`.
        agree(x -> x % 2 == 0 ? x + 6000 * 200 : x, function(JAVA_25, code -> {
            Label end = code.newLabel();
            code.iload(0).istore(1000).iload(0).iconst_1().iand().ifne(end);
            for (int i = 0; i < 6000; i++) code.iinc(1000, 200);
            code.labelBinding(end).iload(1000).ireturn();
        }));
    }

    static int bootstraps;

    public static long bootstrap(int seed) {
        bootstraps++;
        return (long) seed << 32;
    }

    static void loadableConstants() {
        var bootstrap = MethodHandleDesc.ofMethod(DirectMethodHandleDesc.Kind.STATIC, Generated.type("UnusualBytecode"),
            "bootstrap", Generated.signature("(I)J"));
        var dynamic = DynamicConstantDesc.ofNamed(BSM_INVOKE, "wide", CD_long, bootstrap, 5);
        agree(x ->
                5 + 2,
            function(JAVA_25,
                code ->
                    code.ldc(dynamic)
                    .bipush(32)
                    .lshr()
                    .l2i()
                    .ldc(NULL)
                    .pop()
                    .ldc(Generated.signature("(JI)V"))
                    .invokevirtual(CD_MethodType, "parameterCount", Generated.signature("()I"))
                    .iadd()
                    .ldc(bootstrap)
                    .pop()
                    .ireturn()));
        Check.equal(1, bootstraps);
    }

    static void monitors() {
        // Released in the order in which they were taken.
        agree(x -> x, function(JAVA_25, code -> code.ldc("a").monitorenter().ldc("b").monitorenter()
            .ldc("a").monitorexit().ldc("b").monitorexit().iload(0).ireturn()));
        Check.that(!Thread.holdsLock("a") && !Thread.holdsLock("b"));
        IntUnaryOperator neverEntered = function(JAVA_25, code -> code.ldc("a").monitorexit().iload(0).ireturn());
        Check.fails(IllegalMonitorStateException.class, () -> neverEntered.applyAsInt(0));
    }

    public static void main(String[] args) {
        subroutines();
        loopInSubroutine();
        irreducibleLoop();
        oddControlFlow();
        deadHandlers();
        stackShuffles();
        narrowing(CD_boolean, x -> x & 1);
        narrowing(CD_byte, x -> (byte) x);
        narrowing(CD_char, x -> (char) x);
        narrowing(CD_short, x -> (short) x);
        largeMethod();
        loadableConstants();
        monitors();
        Check.done();
    }
}
