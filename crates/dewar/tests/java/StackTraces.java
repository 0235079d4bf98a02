import java.lang.StackWalker.Option;
import java.lang.StackWalker.StackFrame;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;

/** Stack traces and StackWalker, also through frames that the optimizer has inlined. */
public class StackTraces {
    // The checks name the lines of these three methods.
    static int inner(int[] array, boolean explicit) {
        if (explicit) throw new Custom();
        return array[0];
    }

    static int middle(int[] array, boolean explicit) {
        return 1
            + inner(array, explicit);
    }

    static int outer(int[] array, boolean explicit) {
        return middle(array, explicit) + 1;
    }

    @SuppressWarnings("serial")
    static class Custom extends RuntimeException {}

    static List<String> top(StackTraceElement[] trace, int count) {
        return Arrays.stream(trace).limit(count).map(StackTraceElement::toString).toList();
    }

    static void lines(int line, Throwable thrown) {
        List<String> expected = List.of("StackTraces.inner(StackTraces.java:" + line + ")",
            "StackTraces.middle(StackTraces.java:20)", "StackTraces.outer(StackTraces.java:24)");
        Check.equal(expected, top(thrown.getStackTrace(), 3));
    }

    static void traces() {
        lines(14, Check.fails(Custom.class, () -> outer(null, true)));
        lines(15, Check.fails(NullPointerException.class, () -> outer(null, false)));
        lines(15, Check.fails(ArrayIndexOutOfBoundsException.class, () -> outer(new int[0], false)));
    }

    static <T> T recurse(int depth, Callable<T> action) throws Exception {
        return depth == 0 ? action.call() : recurse(depth - 1, action);
    }

    static void specialFrames() throws Exception {
        StackTraceElement frame = Check.fails(ClassNotFoundException.class, () -> Class.forName("no.Such", false, null))
            .getStackTrace()[0];
        Check.equal("java.base/java.lang.Class.forName0(Native Method)", frame.toString());

        // The class that implements a lambda is hidden.
        StackTraceElement[] trace = recurse(0, () -> new Throwable().getStackTrace());
        Check.that(trace[0].getMethodName().startsWith("lambda$") && trace[1].getMethodName().equals("recurse"));
        Check.equal(1024, recurse(2000, Throwable::new).getStackTrace().length);
        Check.equal("getStackTrace", Thread.currentThread().getStackTrace()[0].getMethodName());
    }

    static void otherThread() throws Exception {
        Thread parked = Thread.ofPlatform().daemon().start(() -> {
            while (true) LockSupport.park();
        });
        Check.eventually(() -> parked.getState() == Thread.State.WAITING);
        Check.equal("java.base/jdk.internal.misc.Unsafe.park(Native Method)", parked.getStackTrace()[0].toString());
        Check.equal("park", Thread.getAllStackTraces().get(parked)[1].getMethodName());
    }

    static final StackWalker WALKER = StackWalker.getInstance(Option.RETAIN_CLASS_REFERENCE);

    static class Callee {
        static Class<?> caller() {
            return WALKER.getCallerClass();
        }
    }

    public static long reflectedFrames(StackWalker walker) {
        return walker.walk(frames -> frames.filter(frame -> frame.getMethodName().equals("invoke")).count());
    }

    static void walker() throws Exception {
        StackFrame frame = WALKER.walk(frames -> frames.findFirst()).get();
        Check.that(frame.getDeclaringClass() == StackTraces.class && frame.getByteCodeIndex() > 0);
        Check.equal("walker", frame.getMethodName());
        Check.equal(MethodType.methodType(void.class), frame.getMethodType());
        Check.equal(frame.getLineNumber(), frame.toStackTraceElement().getLineNumber());
        Check.equal("StackTraces.java", frame.getFileName());

        // This many frames take several batches.
        long count =
            recurse(300, () -> WALKER.walk(frames -> frames.filter(f -> f.getMethodName().equals("recurse")).count()));
        Check.equal(301, count);

        var reflected = StackTraces.class.getMethod("reflectedFrames", StackWalker.class);
        Check.equal(0, (long) reflected.invoke(null, WALKER));
        Check.that((long) reflected.invoke(null, StackWalker.getInstance(Set.of(Option.SHOW_REFLECT_FRAMES))) > 0);
    }

    public static void main(String[] args) throws Exception {
        traces();
        for (int round = 0; round < Check.HOT; round++) Check.equal(9, outer(new int[] {7}, false));
        traces();
        for (int round = 0; round < Check.HOT / 2; round++) {
            try {
                outer(null, true);
            } catch (Custom thrown) {
                if (round % 1000 == 0) lines(14, thrown);
            }
            Check.that(Callee.caller() == StackTraces.class);
        }
        specialFrames();
        otherThread();
        walker();
        Check.done();
    }
}
