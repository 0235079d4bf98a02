import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;

/** Each test that blocks more threads than there are carriers would hang if they kept theirs. */
public class VirtualThreads {
    static final int MANY = 50;
    static final ScopedValue<Integer> NUMBER = ScopedValue.newInstance();
    static final ThreadLocal<Integer> LOCAL = new ThreadLocal<>();

    public static void main(String[] args) throws Exception {
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "3");
        System.setProperty("jdk.virtualThreadScheduler.maxPoolSize", "3");
        System.setProperty("jdk.trackAllThreads", "false");
        Thread.setDefaultUncaughtExceptionHandler((_, thrown) -> {
            thrown.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        identityFollowsTheThread();
        channels();
        monitorsGoAlong();
        blockingUnmounts();
        waitingUnmounts();
        timeoutsAndInterrupts();
        contentionWithEveryKindOfThread();
        pinnedThreadsKeepTheirCarrier();
        upcallsPin();
        traces();
        unreachableThreadsAreCollected();
        Check.done();
    }

    interface Body {
        void run(int number) throws Exception;
    }

    static List<Thread> start(Thread.Builder builder, int count, Body body) {
        List<Thread> threads = new ArrayList<>();
        for (int n = 0; n < count; n++) {
            int number = n;
            threads.add(builder.start(() -> {
                try {
                    body.run(number);
                } catch (Exception e) {
                    throw new AssertionError(e);
                }
            }));
        }
        return threads;
    }

    static List<Thread> start(int count, Body body) {
        return start(Thread.ofVirtual(), count, body);
    }

    static void join(List<Thread> threads) throws InterruptedException {
        for (Thread thread : threads) Check.that(thread.join(Duration.ofMinutes(2)));
    }

    static void reach(Thread.State state, List<Thread> threads) throws InterruptedException {
        for (Thread thread : threads) Check.eventually(() -> thread.getState() == state);
    }

    static void identityFollowsTheThread() throws Exception {
        Set<String> carriers = ConcurrentHashMap.newKeySet();
        join(start(MANY, number -> ScopedValue.where(NUMBER, number).run(() -> {
            Thread self = Thread.currentThread();
            LOCAL.set(number);
            for (int n = 0; n < Check.HOT / MANY; n++) {
                Thread.yield();
                Check.that(Thread.currentThread() == self);
                Check.equal(2 * number, NUMBER.get() + LOCAL.get());
            }
            carriers.add(self.toString().replaceAll(".*@", ""));
        })));
        Check.that(carriers.size() <= 3 && carriers.stream().allMatch(name -> name.startsWith("ForkJoinPool")));
    }

    static void channels() throws Exception {
        SynchronousQueue<Integer> there = new SynchronousQueue<>(), back = new SynchronousQueue<>();
        join(start(2, side -> {
            for (int n = 0; n < Check.HOT / 10; n++) {
                if (side == 0) {
                    there.put(n);
                    Check.equal(-n, (long) back.take());
                } else {
                    back.put(-there.take());
                }
            }
        }));
    }

    static void hold(Object[] locks, int depth, CountDownLatch latch) throws InterruptedException {
        if (depth == 0) {
            latch.countDown();
            latch.await();
            return;
        }
        synchronized (locks[depth / 2 % locks.length]) {
            hold(locks, depth - 1, latch);
            Thread.yield();
            Check.that(Thread.holdsLock(locks[depth / 2 % locks.length]));
        }
    }

    static void monitorsGoAlong() throws Exception {
        CountDownLatch latch = new CountDownLatch(MANY);
        join(start(MANY, number -> {
            Object[] locks = new Object[1 + number % 7 * 5];
            Arrays.setAll(locks, _ -> new Object());
            hold(locks, 2 * number, latch);
            for (Object lock : locks) Check.that(!Thread.holdsLock(lock));
        }));
    }

    static long total;

    /** Its values are live in registers when it blocks. */
    static double add(Object lock, int number, double scale, int[] cell) {
        double scaled = number * scale;
        synchronized (lock) {
            total += cell[0];
        }
        return scaled + cell[0];
    }

    static synchronized void addInMethod(int number) {
        total += number;
    }

    static void blockingUnmounts() throws Exception {
        Object lock = new Object();
        for (int n = 0; n < Check.HOT; n++) add(lock, n, 0.5, new int[1]);
        List<Thread> threads;
        synchronized (VirtualThreads.class) {
            synchronized (lock) {
                threads = start(MANY, number -> {
                    Check.equal(1.5 * number, add(lock, number, 0.5, new int[] {number}));
                    synchronized (lock) {
                        addInMethod(number);
                    }
                });
                reach(Thread.State.BLOCKED, threads);
                Check.equal("add", threads.get(0).getStackTrace()[0].getMethodName());
                System.gc();
            }
            join(start(1, _ -> {}));
        }
        join(threads);
        Check.equal(MANY * (MANY - 1), total);
    }

    static void waitingUnmounts() throws Exception {
        Object lock = new Object(), outer = new Object();
        int[] permits = {0};
        List<Thread> threads = start(MANY, _ -> {
            synchronized (lock) {
                synchronized (lock) {
                    while (permits[0] == 0) lock.wait();
                    permits[0]--;
                }
                Check.that(Thread.holdsLock(lock));
            }
            Check.that(!Thread.holdsLock(lock));
            Check.fails(IllegalMonitorStateException.class, outer::wait);
        });
        reach(Thread.State.WAITING, threads);
        Check.that(Arrays.toString(threads.get(0).getStackTrace()).startsWith("[java.base/java.lang.Object.wait0("));
        System.gc();
        synchronized (lock) {
            permits[0] = 1;
            lock.notify();
            Check.equal(1, threads.stream().filter(thread -> thread.getState() == Thread.State.BLOCKED).count());
        }
        Check.eventually(() -> threads.stream().filter(Thread::isAlive).count() == MANY - 1);
        synchronized (lock) {
            permits[0] = MANY;
            lock.notifyAll();
        }
        join(threads);
    }

    static void timeoutsAndInterrupts() throws Exception {
        Object lock = new Object();
        join(start(MANY, _ -> {
            long start = System.nanoTime();
            synchronized (lock) {
                lock.wait(20);
                Check.that(System.nanoTime() - start >= 20_000_000);
                Thread.currentThread().interrupt();
                Check.fails(InterruptedException.class, lock::wait);
            }
            Thread.sleep(1);
        }));
        List<Thread> threads = start(MANY, number -> {
            synchronized (lock) {
                var thrown = Check.fails(InterruptedException.class, () -> lock.wait(number % 2 * 600_000));
                Check.equal("wait0", thrown.getStackTrace()[0].getMethodName());
                Check.that(Thread.holdsLock(lock) && !Thread.currentThread().isInterrupted());
            }
        });
        for (int n = 0; n < MANY; n++) {
            reach(n % 2 == 0 ? Thread.State.WAITING : Thread.State.TIMED_WAITING, threads.subList(n, n + 1));
        }
        synchronized (lock) {
            threads.forEach(Thread::interrupt);
            reach(Thread.State.BLOCKED, threads);
        }
        join(threads);
    }

    /** Runs the body under a native frame. */
    static void pinned(Callable<?> body) {
        StackWalker.getInstance().walk(_ -> {
            try {
                return body.call();
            } catch (Exception e) {
                throw new AssertionError(e);
            }
        });
    }

    /** Pinned threads take every carrier at times, and the unmounted ones must not stand in their way. */
    static void contentionWithEveryKindOfThread() throws Exception {
        Object lock = new Object();
        int[] count = {0};
        int rounds = Check.HOT / 100;
        Body increment = number -> {
            for (int n = 0; n < rounds; n++) {
                synchronized (lock) {
                    int before = count[0];
                    for (int spin = 0; spin < 200; spin++) Thread.onSpinWait();
                    count[0] = before + 1;
                    if (n % 64 == number) lock.wait(1);
                    if (n % 16 == 0) lock.notify();
                }
            }
        };
        List<Thread> threads = start(Thread.ofPlatform(), 2, increment);
        // HotSpot can hang once every carrier is pinned, so it keeps one free.
        int spacing = System.getProperty("java.vm.name").contains("Dewar") ? 4 : 8;
        threads.addAll(start(16, number -> {
            if (number % spacing != 3) increment.run(number);
            else pinned(() -> {
                increment.run(number);
                return null;
            });
        }));
        join(threads);
        Check.equal(18 * rounds, count[0]);
    }

    static class Slow {
        static final Object VALUE = new Object();

        static {
            parkPinned();
        }
    }

    /** The thread is no longer runnable, and yet its carrier does not show as free. */
    static void parkPinned() {
        Thread self = Thread.currentThread();
        AtomicBoolean seen = new AtomicBoolean();
        Task.of(() -> {
            Check.eventually(() -> self.toString().contains("/waiting@"));
            seen.set(true);
            LockSupport.unpark(self);
        });
        while (!seen.get()) LockSupport.park();
    }

    @SuppressWarnings("restricted")
    static void upcallsPin() throws Exception {
        MethodHandle park =
            MethodHandles.lookup().findStatic(VirtualThreads.class, "parkPinned", MethodType.methodType(void.class));
        Linker linker = Linker.nativeLinker();
        var stub = linker.upcallStub(park, FunctionDescriptor.ofVoid(), Arena.global());
        MethodHandle throughC = linker.downcallHandle(stub, FunctionDescriptor.ofVoid());
        join(start(2, _ -> {
            try {
                throughC.invokeExact();
            } catch (Throwable thrown) {
                throw new AssertionError(thrown);
            }
        }));
    }

    static void pinnedThreadsKeepTheirCarrier() throws Exception {
        join(start(MANY, _ -> Check.that(Slow.VALUE != null)));
        Object lock = new Object();
        List<Thread> threads = start(1, _ -> pinned(() -> {
            synchronized (lock) {
                Check.fails(InterruptedException.class, lock::wait);
            }
            Check.that(!Thread.interrupted());
            return null;
        }));
        reach(Thread.State.WAITING, threads);
        threads.get(0).interrupt();
        join(threads);
    }

    static void descend(int depth, Runnable bottom) {
        if (depth > 0) descend(depth - 1, bottom);
        else bottom.run();
    }

    static void isWholeThread(StackTraceElement[] trace) {
        Check.equal(41, Arrays.stream(trace).filter(element -> element.getMethodName().equals("descend")).count());
        Check.equal("java.lang.VirtualThread", trace[trace.length - 1].getClassName());
    }

    static void traces() throws Exception {
        AtomicBoolean spins = new AtomicBoolean();
        CountDownLatch latch = new CountDownLatch(1);
        List<Thread> threads = start(1, _ -> descend(40, () -> {
            while (latch.getCount() > 0) LockSupport.park();
            isWholeThread(new Throwable().getStackTrace());
            var frames = StackWalker.getInstance().walk(all -> all.map(frame -> frame.toStackTraceElement()).toList());
            isWholeThread(frames.toArray(StackTraceElement[]::new));
            for (spins.set(true); spins.get(); ) Thread.onSpinWait();
        }));
        Thread thread = threads.get(0);
        reach(Thread.State.WAITING, threads);
        isWholeThread(thread.getStackTrace());
        Check.equal("park", thread.getStackTrace()[0].getMethodName());
        latch.countDown();
        LockSupport.unpark(thread);
        Check.eventually(spins::get);
        isWholeThread(thread.getStackTrace());
        String platform = Arrays.deepToString(Thread.getAllStackTraces().values().toArray());
        Check.that(platform.contains("Continuation.run") && !platform.contains("descend"));
        spins.set(false);
        join(threads);
        Check.equal(0, thread.getStackTrace().length);
    }

    static void unreachableThreadsAreCollected() throws Exception {
        List<WeakReference<Object>> held = new ArrayList<>();
        List<Thread> threads = start(1, _ -> {
            Object local = new Object();
            held.add(new WeakReference<>(local));
            LockSupport.park();
            Check.that(held.get(0).refersTo(local));
        });
        reach(Thread.State.WAITING, threads);
        System.gc();
        Check.that(!held.get(0).refersTo(null));
        threads.clear();
        Check.afterCollections(() -> held.get(0).refersTo(null));
    }
}
