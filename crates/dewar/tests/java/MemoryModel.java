import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.ToIntFunction;

/**
 * Litmus tests. Two threads each run one short actor on the same fresh state, over and over, and some pairs of results
 * must never be seen. Each actor is optimized before the threads start.
 *
 * <p>{@code -Dseconds} is the time for all the tests, and {@code -Dseed} varies the threads' offsets. With the argument
 * {@code reordering}, it instead runs a test that has no ordering, until it sees the result that needs some.
 */
public class MemoryModel {
    static final long SEED = Long.getLong("seed", 1), NANOSECONDS = Long.getLong("seconds", 1) * 1_000_000_000;
    static final int BATCH = 64;
    static final VarHandle X = field("x", int.class), Y = field("y", int.class), WIDE = field("wide", long.class);
    static final VarHandle INTS = MethodHandles.arrayElementVarHandle(int[].class);
    static final VarHandle BYTES = MethodHandles.arrayElementVarHandle(byte[].class);

    record Frozen(int value, int[] array) {}

    static class Mutable {
        int value;
    }

    static class State {
        int x, y;
        long wide;
        volatile int a, b;
        volatile long volatileWide;
        volatile Mutable published, other;
        Frozen frozen;
        State alias = this;
        final int[] ints = new int[2];
        final byte[] bytes = new byte[2];
        int first, second;
    }

    record Litmus(String name, ToIntFunction<State> first, ToIntFunction<State> second, List<String> forbidden) {}

    static VarHandle field(String name, Class<?> type) {
        try {
            return MethodHandles.lookup().findVarHandle(State.class, name, type);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    /** A forbidden outcome is the first actor's result, a space, and the second's. */
    static Litmus litmus(String name, ToIntFunction<State> first, ToIntFunction<State> second, String... forbidden) {
        return new Litmus(name, first, second, List.of(forbidden));
    }

    /** Each thread writes one variable and reads the other, and one of them must see a write. */
    static Litmus storeBuffering(String name, ToIntFunction<State> first, ToIntFunction<State> second) {
        return litmus("store buffering, " + name, first, second, "0 0");
    }

    /** The reader returns the flag times ten plus the data, of which it has made an earlier read. */
    static Litmus messagePassing(String name, Consumer<State> writer, ToIntFunction<State> reader) {
        return litmus("message passing, " + name, s -> { writer.accept(s); return 0; }, reader, "0 10");
    }

    static final Litmus UNORDERED = storeBuffering("plain", s -> { s.x = 1; return s.y; }, s -> { s.y = 1; return s.x; });

    static final List<Litmus> TESTS = List.of(
        storeBuffering("volatile", s -> { s.a = 1; return s.b; }, s -> { s.b = 1; return s.a; }),
        storeBuffering("volatile references",
            s -> { s.published = new Mutable(); return s.other == null ? 0 : 1; },
            s -> { s.other = new Mutable(); return s.published == null ? 0 : 1; }),
        storeBuffering("volatile, after another store",
            s -> { s.volatileWide = 1; s.a = 1; return s.b; }, s -> { s.b = 1; s.x = 1; return s.a; }),
        storeBuffering("setVolatile",
            s -> { X.setVolatile(s, 1); return (int) Y.getVolatile(s); },
            s -> { Y.setVolatile(s, 1); return (int) X.getVolatile(s); }),
        storeBuffering("array elements",
            s -> { INTS.setVolatile(s.ints, 0, 1); return (int) INTS.getVolatile(s.ints, 1); },
            s -> { INTS.setVolatile(s.ints, 1, 1); return (int) INTS.getVolatile(s.ints, 0); }),
        storeBuffering("fullFence",
            s -> { s.first = s.y; s.x = 1; VarHandle.fullFence(); return s.y; },
            s -> { s.second = s.x; s.y = 1; VarHandle.fullFence(); return s.x; }),
        storeBuffering("atomic updates",
            s -> { X.getAndAdd(s, 1); return (int) Y.getVolatile(s); },
            s -> { Y.compareAndSet(s, 0, 1); return (int) X.getVolatile(s); }),
        storeBuffering("synchronized",
            s -> { synchronized (s) { s.x = 1; } synchronized (s) { return s.y; } },
            s -> { s.second = s.x; synchronized (s) { s.y = 1; } synchronized (s) { return s.x; } }),
        messagePassing("volatile", s -> { s.x = 1; s.a = 1; }, s -> { s.second = s.x; return 10 * s.a + s.x; }),
        messagePassing("volatile, data overwritten later",
            s -> { s.ints[0] = 1; s.a = 1; s.ints[0] = 2; }, s -> { s.second = s.ints[0]; return 10 * s.a + s.ints[0]; }),
        messagePassing("release and acquire",
            s -> { s.x = 1; Y.setRelease(s, 1); }, s -> { s.second = s.x; return 10 * (int) Y.getAcquire(s) + s.x; }),
        messagePassing("fences",
            s -> { s.x = 1; VarHandle.releaseFence(); s.y = 1; },
            s -> { s.second = s.x; int flag = s.y; VarHandle.acquireFence(); return 10 * flag + s.x; }),
        messagePassing("storeStore and loadLoad fences",
            s -> { s.x = 1; VarHandle.storeStoreFence(); s.y = 1; s.x = 2; },
            s -> { s.second = s.x; int flag = s.y; VarHandle.loadLoadFence(); return 10 * flag + s.x; }),
        messagePassing("synchronized",
            s -> { s.x = 1; synchronized (s) { s.y = 1; } },
            s -> { s.second = s.x; synchronized (s) { return 10 * s.y + s.x; } }),
        messagePassing("a fresh object",
            s -> { Mutable fresh = new Mutable(); fresh.value = 1; s.published = fresh; },
            s -> s.published instanceof Mutable seen ? 10 + seen.value : 0),
        messagePassing("final fields",
            s -> s.frozen = new Frozen(1, new int[] {1}),
            s -> s.frozen instanceof Frozen seen ? 10 + seen.value() * seen.array()[0] : 0),
        litmus("coherence, opaque",
            s -> { X.setOpaque(s, 1); return 0; },
            s -> { s.second = (int) X.getOpaque(s); return 10 * (int) X.getOpaque(s.alias) + (int) X.getOpaque(s); },
            "0 10"),
        litmus("load buffering, volatile",
            s -> { int seen = s.a; s.b = 1; return seen; }, s -> { int seen = s.b; s.a = 1; return seen; }, "1 1"),
        litmus("one read is one value",
            s -> s.x = 1, s -> { int seen = s.x; s.a = 1; return 10 * seen + seen; }, "1 1", "1 10"),
        litmus("a long is whole",
            s -> { s.volatileWide = -1; WIDE.setOpaque(s, -1L); return 0; },
            s -> (Long.bitCount(s.volatileWide) | Long.bitCount((long) WIDE.getOpaque(s))) % 64, "0 32"),
        litmus("a store leaves its neighbour alone",
            s -> { s.bytes[0] = 1; VarHandle.fullFence(); return s.bytes[0]; },
            s -> { BYTES.getAndAdd(s.bytes, 1, (byte) 1); return s.bytes[1]; }, "0 0", "0 1", "1 0"),
        litmus("one compareAndSet wins",
            s -> BYTES.compareAndSet(s.bytes, 0, (byte) 0, (byte) 1) ? 1 : 0,
            s -> (byte) BYTES.compareAndExchange(s.bytes, 0, (byte) 0, (byte) 2) == 0 ? 1 : 0, "0 0", "1 1"),
        litmus("no update is lost", s -> (int) X.getAndAdd(s, 1), s -> (int) X.getAndBitwiseOr(s, 1), "0 0", "1 1"),
        litmus("a monitor excludes",
            s -> { synchronized (s) { return s.x++; } }, s -> { synchronized (s) { return s.x++; } }, "0 0", "1 1"));

    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            long deadline = System.nanoTime() + 100_000_000_000L;
            while (!outcomes(UNORDERED, 50_000_000).containsKey("0 0")) Check.that(System.nanoTime() < deadline);
        } else {
            for (Litmus test : TESTS) {
                Map<String, Long> outcomes = outcomes(test, NANOSECONDS / TESTS.size());
                if (Boolean.getBoolean("verbose")) System.out.println(test.name() + ": " + outcomes);
                if (test.forbidden().stream().anyMatch(outcomes::containsKey)) {
                    throw new AssertionError(test.name() + ": " + outcomes + " with seed " + SEED);
                }
            }
            loopsSeeWrites();
        }
        Check.done();
    }

    static Map<String, Long> outcomes(Litmus test, long nanoseconds) throws InterruptedException {
        for (int n = 0; n < Check.HOT; n++) {
            State state = new State();
            (n % 2 == 0 ? test.first() : test.second()).applyAsInt(state);
            (n % 2 == 0 ? test.second() : test.first()).applyAsInt(state);
        }
        State[] states = new State[BATCH];
        int[] firsts = new int[BATCH], seconds = new int[BATCH];
        long[][] counts = new long[64][64];
        AtomicInteger arrivals = new AtomicInteger();
        Task other = Task.of(() -> {
            for (int meeting = 1; meet(arrivals, meeting++); meet(arrivals, meeting++)) {
                act(test.second(), states, seconds, 32);
            }
        });
        Random random = new Random(SEED);
        long deadline = System.nanoTime() + nanoseconds;
        for (int meeting = 1; meeting == 1 || System.nanoTime() < deadline; ) {
            Arrays.setAll(states, _ -> new State());
            int delay = random.nextInt(64);
            meet(arrivals, meeting++);
            act(test.first(), states, firsts, delay);
            meet(arrivals, meeting++);
            for (int n = 0; n < BATCH; n++) counts[firsts[n]][seconds[n]]++;
        }
        arrivals.set(Integer.MIN_VALUE);
        other.finish();
        Map<String, Long> outcomes = new TreeMap<>();
        for (int n = 0; n < 64 * 64; n++) {
            if (counts[n / 64][n % 64] > 0) outcomes.put(n / 64 + " " + n % 64, counts[n / 64][n % 64]);
        }
        return outcomes;
    }

    static void act(ToIntFunction<State> actor, State[] states, int[] results, int delay) {
        for (int n = 0; n < delay; n++) Thread.onSpinWait();
        for (int n = 0; n < BATCH; n++) results[n] = actor.applyAsInt(states[n]);
    }

    /** Waits for both threads to have come this often. Returns false once the test is over. */
    static boolean meet(AtomicInteger arrivals, int meeting) {
        int spins = 0;
        for (int count = arrivals.incrementAndGet(); count < 2 * meeting; count = arrivals.get()) {
            if (count < 0) return false;
            if (++spins % 2_000_000 == 0) Thread.yield();
        }
        return true;
    }

    /** Each loop has been optimized for long before the write comes, and must not have kept its first read. */
    static void loopsSeeWrites() throws InterruptedException {
        List<Consumer<State>> loops = List.of(
            s -> { while (s.a == 0) s.first++; },
            s -> { while ((int) X.getOpaque(s) == 0) s.first++; },
            s -> { while ((int) INTS.getAcquire(s.ints, 0) == 0) s.first++; },
            s -> { for (; s.x == 0; s.first++) VarHandle.acquireFence(); },
            s -> { for (;; s.first++) synchronized (s) { if (s.y != 0) return; } });
        for (Consumer<State> loop : loops) {
            State state = new State();
            Task spinner = Task.of(() -> loop.accept(state));
            Thread.sleep(NANOSECONDS / 50_000_000);
            state.x = state.ints[0] = 1;
            synchronized (state) {
                state.y = 1;
            }
            state.a = 1;
            Check.eventually(() -> !spinner.isAlive());
            spinner.finish();
        }
    }
}
