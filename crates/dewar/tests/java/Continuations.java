import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import jdk.internal.vm.Continuation;
import jdk.internal.vm.ContinuationScope;

/** Continuations on one thread, where the test decides what happens while their frames are in the heap. */
public class Continuations {
    static final ContinuationScope SCOPE = new ContinuationScope("test");

    public static void main(String[] args) throws Exception {
        valuesSurvive();
        framesDifferAtTheSamePlace();
        resultsCrossThaws();
        exceptionsCrossThaws();
        resumesAtAnyDepth();
        codeIsInvalidatedWhileFrozen();
        pinning();
        nesting();
        traces();
        Check.done();
    }

    static void pause() {
        Check.that(Continuation.yield(SCOPE));
    }

    /** Returns how often the body yielded. */
    static int drive(Runnable body, Runnable between) {
        Continuation continuation = new Continuation(SCOPE, body);
        int yields = 0;
        for (continuation.run(); !continuation.isDone(); continuation.run()) {
            between.run();
            yields++;
        }
        return yields;
    }

    static long many(int a, long b, double c, String d, int[] e, float f, Object g, long h, int i, String j, int depth) {
        long inner = depth == 0 ? 0 : many(a + 1, b + 1, c + 1, d, e.clone(), f + 1, new int[] {a}, h, i, j, depth - 1);
        if (depth % 3 == 0) pause();
        return inner + a + b + (long) c + d.length() + e[0] + (long) f + ((int[]) g)[0] + h + i + j.length();
    }

    static void valuesSurvive() {
        int[] rounds = {0};
        Runnable body = () -> {
            for (int n = 0; n < Check.HOT / 10; n++) {
                long sum = many(n, 1L << 40, 2, "x".repeat(3), new int[] {4}, 5, new int[] {n - 1}, 6, 7, "y" + n % 9, 7);
                Check.equal(8 * (2L * n + (1L << 40) + 28) + 5 * 28, sum);
            }
        };
        Check.equal(Check.HOT / 10 * 3, drive(body, () -> {
            if (rounds[0]++ % 1000 == 0) System.gc();
        }));
    }

    static int lengths(String first, String second) {
        pause();
        return (first == null ? 0 : first.length()) + (second == null ? 0 : second.length());
    }

    /** Nothing collects between one yield and the next, and the second has a reference where the first had none. */
    static void framesDifferAtTheSamePlace() {
        int[] yields = {0};
        drive(() -> {
            for (int n = 0; n < 60; n++) {
                Check.equal(n % 2 + n / 3 % 2 * 2, lengths(n % 2 == 0 ? null : "" + n % 7, n / 3 % 2 == 0 ? null : "x" + n % 7));
            }
        }, () -> {
            if (++yields[0] % 5 == 0) System.gc();
        });
    }

    static double half(int depth) {
        if (depth > 0) return half(depth - 1) + 0.5;
        pause();
        return 0;
    }

    static String text(int depth) {
        if (depth > 0) return text(depth - 1).concat("x");
        pause();
        return "";
    }

    static void resultsCrossThaws() {
        drive(() -> {
            for (int depth = 0; depth < 2000; depth += 1 + depth / 16) {
                Check.equal(depth / 2.0, half(depth));
                Check.equal(depth, text(depth).length());
            }
        }, () -> {});
    }

    static int cleanedUp;

    static void fall(int depth) {
        try {
            if (depth > 0) fall(depth - 1);
            pause();
            throw new IllegalStateException("bottom");
        } finally {
            if (depth % 50 == 0) pause();
            cleanedUp++;
        }
    }

    static void exceptionsCrossThaws() {
        for (int round = 0; round < 20; round++) {
            cleanedUp = 0;
            var thrown = Check.fails(IllegalStateException.class, () -> drive(() -> fall(300), () -> {}));
            Check.equal(301, cleanedUp);
            Check.equal(301, count(thrown.getStackTrace(), "fall"));
        }
        int[] depth = {0};
        Runnable overflow = new Runnable() {
            public void run() {
                if (++depth[0] == 100) pause();
                run();
            }
        };
        Check.fails(StackOverflowError.class, () -> drive(overflow, () -> {}));
    }

    static void runAt(int depth, Continuation continuation) {
        if (depth > 0) runAt(depth - 1, continuation);
        else continuation.run();
    }

    static void resumesAtAnyDepth() throws Exception {
        Continuation continuation = new Continuation(SCOPE, () -> {
            for (int n = 0; n < 40; n++) Check.equal(n, text(n).length());
        });
        for (int n = 0; !continuation.isDone(); n++) {
            int depth = n * 7 % 50;
            Thread other = new Thread(() -> runAt(depth, continuation));
            other.start();
            other.join();
        }
        Check.fails(IllegalStateException.class, continuation::run);
    }

    static class Shape {
        int sides() {
            return 0;
        }
    }

    static class Square extends Shape {
        int sides() {
            return 4;
        }
    }

    static Shape shape = new Shape();

    static int sides(int depth) {
        if (depth == 0) pause();
        return (depth == 0 ? 0 : sides(depth - 1)) + shape.sides();
    }

    /** The frames were compiled for a hierarchy with no subclass, and only some are on the stack when it comes. */
    static void codeIsInvalidatedWhileFrozen() throws Exception {
        drive(() -> {
            for (int n = 0; n < Check.HOT / 10; n++) Check.equal(0, sides(10));
        }, () -> {});
        Continuation continuation = new Continuation(SCOPE, () -> Check.equal(4 * 201, sides(200)));
        continuation.run();
        shape = (Shape) Class.forName("Continuations$Square").getDeclaredConstructor().newInstance();
        continuation.run();
        Check.that(continuation.isDone());
    }

    static class Initialized {
        static final String REASON = reason();
    }

    static String reason() {
        Check.that(Continuation.isPinned(SCOPE));
        return Check.fails(IllegalStateException.class, Continuations::pause).getMessage();
    }

    static void pinning() {
        Object lock = new Object();
        synchronized (Continuations.class) {
            Check.equal(1, drive(() -> {
                Check.equal("Pinned: NATIVE", Initialized.REASON);
                // HotSpot lets a continuation that is no thread carry off its thread's monitors.
                if (System.getProperty("java.vm.name").contains("Dewar")) {
                    synchronized (lock) {
                        Check.equal("Pinned: MONITOR", reason());
                    }
                }
                Continuation.pin();
                Check.equal("Pinned: CRITICAL_SECTION", reason());
                Continuation.unpin();
                Check.fails(IllegalStateException.class, Continuation::unpin);
                pause();
            }, () -> {}));
        }
    }

    static void nesting() {
        ContinuationScope innerScope = new ContinuationScope("inner");
        List<String> order = new ArrayList<>();
        drive(() -> {
            Continuation inner = new Continuation(innerScope, () -> {
                order.add("a");
                pause();
                order.add("b");
                Continuation.yield(innerScope);
                order.add("d");
            });
            inner.run();
            order.add("c");
            inner.run();
        }, () -> order.add("outside"));
        Check.equal(List.of("a", "outside", "b", "c", "d"), order);
    }

    static long count(StackTraceElement[] trace, String method) {
        return Arrays.stream(trace).filter(element -> element.getMethodName().equals(method)).count();
    }

    static void look(int depth) {
        if (depth > 0) {
            look(depth - 1);
            return;
        }
        pause();
        StackTraceElement[] trace = new Throwable().getStackTrace();
        Check.equal(101, count(trace, "look"));
        Check.equal("main", trace[trace.length - 1].getMethodName());
        long walked = StackWalker.getInstance().walk(frames -> frames.peek(_ -> System.out.flush()).count());
        Check.equal(trace.length, walked);
    }

    static void traces() {
        Continuation continuation = new Continuation(SCOPE, () -> look(100));
        continuation.run();
        StackTraceElement[] trace = continuation.getStackTrace();
        Check.equal(101, count(trace, "look"));
        Check.equal(0, count(trace, "main"));
        continuation.run();
        Check.that(continuation.isDone());
    }
}
