import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.IntStream;

/** Starting, parking and interrupting threads, and the concurrency library on top. */
public class Threads {
    static volatile boolean stop;

    static void lifeCycle() throws InterruptedException {
        Thread main = Thread.currentThread();
        Check.that(main.getName().equals("main") && main.isAlive() && !main.isDaemon() && main.getPriority() == 5);
        Check.equal("system", main.getThreadGroup().getParent().getName());
        Thread thread = new Thread(() -> Thread.currentThread().setName("renamed"));
        Check.that(thread.getState() == Thread.State.NEW && !thread.isAlive() && thread.threadId() != main.threadId());
        thread.start();
        thread.join();
        Check.that(thread.getState() == Thread.State.TERMINATED && !thread.isAlive() && thread.getName() == "renamed");
        Check.fails(IllegalThreadStateException.class, thread::start);

        CompletableFuture<Throwable> uncaught = new CompletableFuture<>();
        Thread.ofPlatform()
            .uncaughtExceptionHandler((_, thrown) -> uncaught.complete(thrown))
            .start(() -> Check.that(false));
        Check.that(uncaught.join() instanceof AssertionError);

        ThreadLocal<String> local = new InheritableThreadLocal<>();
        local.set("inherited");
        Task.inParallel(50, () -> Check.equal("inherited", local.get()));
    }

    static void parking() throws InterruptedException {
        LockSupport.unpark(Thread.currentThread());
        LockSupport.park();
        LockSupport.parkNanos(1_000_000);
        LockSupport.parkUntil(System.currentTimeMillis() + 2);
        long start = System.nanoTime();
        Thread.sleep(20);
        Check.that(System.nanoTime() - start >= 20_000_000);

        stop = false;
        Task parked = Task.of(() -> {
            while (!stop) LockSupport.parkNanos("blocker", Long.MAX_VALUE);
        }).reaches(Thread.State.TIMED_WAITING);
        stop = true;
        LockSupport.unpark(parked);
        parked.finish();
        LockSupport.unpark(parked);
    }

    static void interrupts() throws InterruptedException {
        Thread main = Thread.currentThread();
        for (Check.Action blocking :
            List.<Check.Action>of(() -> Thread.sleep(Long.MAX_VALUE), () -> main.join(1 << 30))) {
            Task task = Task.of(() -> {
                Check.fails(InterruptedException.class, blocking);
                Check.that(!Thread.currentThread().isInterrupted());
            }).reaches(Thread.State.TIMED_WAITING);
            task.interrupt();
            task.finish();
        }
        Task parked = Task.of(() -> {
            while (!Thread.currentThread().isInterrupted()) LockSupport.park();
            LockSupport.park();
            Check.that(Thread.interrupted() && !Thread.interrupted());
        }).reaches(Thread.State.WAITING);
        parked.interrupt();
        parked.finish();
    }

    /** A loop with no call in it must still stop for a collection, and must see a volatile write. */
    static void spinning() throws InterruptedException {
        stop = false;
        Task spinner = Task.of(() -> {
            int[] counter = {0};
            while (!stop) counter[0]++;
        });
        for (int i = 0; i < 5; i++) {
            Thread.sleep(10);
            System.gc();
        }
        stop = true;
        spinner.finish();
    }

    static void library() throws Exception {
        AtomicLong atomic = new AtomicLong();
        ReentrantLock lock = new ReentrantLock();
        long[] guarded = {0};
        ConcurrentHashMap<Integer, Integer> counts = new ConcurrentHashMap<>();
        Task.inParallel(4, () -> {
            for (int i = 0; i < Check.HOT; i++) {
                atomic.incrementAndGet();
                counts.merge(i % 500, 1, Integer::sum);
                lock.lock();
                guarded[0]++;
                lock.unlock();
            }
        });
        Check.equal(4L * Check.HOT, atomic.get());
        Check.equal(4L * Check.HOT, guarded[0]);
        Check.equal(4L * Check.HOT, counts.values().stream().mapToInt(count -> count).sum());
        Check.equal(499_500, IntStream.range(0, 1000).parallel().sum());
        try (var pool = Executors.newFixedThreadPool(2)) {
            Check.equal("ab", CompletableFuture.supplyAsync(() -> "a", pool).thenApplyAsync(a -> a + "b", pool).get());
        }
    }

    static final ScopedValue<String> SCOPED = ScopedValue.newInstance();

    static void virtualThreadsAndScopedValues() throws Exception {
        try (var pool = Executors.newVirtualThreadPerTaskExecutor()) {
            Check.equal("bound", pool.submit(() -> ScopedValue.where(SCOPED, "bound").call(() -> {
                Thread.sleep(1);
                Check.that(Thread.currentThread().isVirtual());
                return SCOPED.get();
            })).get());
        }
        Check.that(!SCOPED.isBound());
    }

    public static void main(String[] args) throws Exception {
        lifeCycle();
        parking();
        interrupts();
        spinning();
        library();
        virtualThreadsAndScopedValues();
        Check.done();
    }
}
