import static java.lang.constant.ConstantDescs.CD_Throwable;

import java.io.IOException;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.constant.ClassDesc;
import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;

/** An exception's way from its throw to its handler: through tables, inlined frames, monitors, Rust and C. */
public class Unwinding {
    static final ClassDesc ARITHMETIC = Generated.type("java.lang.ArithmeticException");
    static final ClassDesc RUNTIME = Generated.type("java.lang.RuntimeException");
    static final ClassDesc UNRELATED = Generated.type("java.io.IOException"), MISSING = Generated.type("Missing");
    static final Object OUTER = new Object(), INNER = new Object();

    /** Divides by the argument under these catch types, and returns the position of the one taken, or -1. */
    static IntUnaryOperator table(ClassDesc... types) {
        return UnusualBytecode.function(UnusualBytecode.JAVA_25, code -> {
            Label start = code.newBoundLabel(), end = code.iconst_m1().iload(0).idiv().ireturn().newBoundLabel();
            for (int position = 0; position < types.length; position++) {
                Label handler = code.newBoundLabel();
                code.pop().loadConstant(position).ireturn();
                if (types[position] == null) code.exceptionCatchAll(start, end, handler);
                else code.exceptionCatch(start, end, handler, types[position]);
            }
        });
    }

    static void takes(int position, ClassDesc... types) {
        IntUnaryOperator function = table(types);
        for (int round = 0; round < Check.HOT; round++)
            Check.equal(round % 8 == 0 ? position : -1, function.applyAsInt(round % 8 == 0 ? 0 : 1));
    }

    static void theFirstMatchWins() {
        takes(0, RUNTIME, ARITHMETIC);
        takes(1, UNRELATED, ARITHMETIC, RUNTIME);
        takes(1, UNRELATED, null, ARITHMETIC);
        takes(0, CD_Throwable, null);
    }

    /** Runs unverified, as the verifier would miss the class first. It is looked for only if the search gets that far. */
    static void missingCatchType() {
        takes(0, ARITHMETIC, MISSING);
        IntUnaryOperator function = table(MISSING, ARITHMETIC);
        for (int round = 0; round < Check.HOT; round++) {
            Check.equal(-1, function.applyAsInt(1));
            if (round % 64 == 0) Check.fails(NoClassDefFoundError.class, () -> function.applyAsInt(0));
        }
    }

    static int innermost(int value) {
        synchronized (INNER) {
            if (value % 4 == 0) throw new IllegalStateException();
            return value;
        }
    }

    static int rethrows(int value, Throwable[] seen) {
        try {
            synchronized (OUTER) {
                return innermost(value) + 1;
            }
        } catch (IllegalStateException caught) {
            Check.that(!Thread.holdsLock(INNER) && !Thread.holdsLock(OUTER));
            seen[0] = caught;
            throw caught;
        }
    }

    static void throughInlinedFrames(int value, Throwable[] seen) {
        try {
            Check.equal(value + 1, rethrows(value, seen));
            Check.that(value % 4 != 0);
        } catch (IllegalStateException caught) {
            Check.that(caught == seen[0]);
            if (value % 1000 != 0) return;
            Object[] names = Arrays.stream(caught.getStackTrace()).map(StackTraceElement::getMethodName).toArray();
            Check.equal(new Object[] {"innermost", "rethrows", "throughInlinedFrames", "main"}, names);
        }
    }

    static synchronized void throwHolding(RuntimeException exception) {
        throw exception;
    }

    static void acrossNativeFrames(RuntimeException exception) {
        int[] finallies = {0};
        Check.that(exception == Check.fails(exception.getClass(), () -> Natives.runThroughC(() -> {
            synchronized (OUTER) {
                try {
                    Natives.runThroughC(() -> throwHolding(exception));
                } finally {
                    finallies[0]++;
                }
            }
        })));
        Check.that(finallies[0] == 1 && !Thread.holdsLock(OUTER) && !Thread.holdsLock(Unwinding.class));
    }

    Unwinding() throws InterruptedException {}

    static <E extends Exception> void declares() throws IOException, E, IllegalStateException {
        throw new IOException("declared");
    }

    static void declaredExceptions() throws ReflectiveOperationException {
        var method = Unwinding.class.getDeclaredMethod("declares");
        Check.equal(new Object[] {IOException.class, Exception.class, IllegalStateException.class},
            method.getExceptionTypes());
        Check.equal("E", method.getGenericExceptionTypes()[1].getTypeName());
        Check.equal(new Object[] {InterruptedException.class}, Unwinding.class.getDeclaredConstructor().getExceptionTypes());
        Check.equal(0, Unwinding.class.getDeclaredMethod("missingCatchType").getExceptionTypes().length);
        Check.equal("declared", Check.fails(InvocationTargetException.class, () -> method.invoke(null)).getCause().getMessage());
    }

    /** Releases its monitor unless the argument is 0. */
    static void leakIfZero(CodeBuilder code) {
        code.ldc("leaked").monitorenter().iload(0).ifThen(then -> then.ldc("leaked").monitorexit()).iload(0).ireturn();
    }

    static void returnWithMonitorHeld() {
        IntUnaryOperator leaks = UnusualBytecode.function(UnusualBytecode.JAVA_25, Unwinding::leakIfZero);
        IntUnaryOperator always = UnusualBytecode.function(UnusualBytecode.JAVA_25,
            code -> code.ldc("a").monitorenter().ldc("leaked").monitorenter().ldc("a").monitorexit().iload(0).ireturn());
        for (int round = 1; round < Check.HOT; round++) {
            Check.equal(round, leaks.applyAsInt(round));
            Check.fails(IllegalMonitorStateException.class, () -> always.applyAsInt(0));
        }
        Check.fails(IllegalMonitorStateException.class, () -> leaks.applyAsInt(0));
        Check.that(!Thread.holdsLock("leaked"));
    }

    @SuppressWarnings("restricted")
    public static void main(String[] args) throws ReflectiveOperationException {
        System.load(System.getProperty("library"));
        theFirstMatchWins();
        missingCatchType();
        RuntimeException exception = new IllegalArgumentException();
        for (int round = 0; round < Check.HOT; round++) {
            throughInlinedFrames(round, new Throwable[1]);
            acrossNativeFrames(exception);
        }
        declaredExceptions();
        returnWithMonitorHeld();
        Check.done();
    }
}
