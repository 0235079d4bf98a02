import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.IntStream;

/** Threads, locks and concurrent collections. */
final class Threads {
    private static final int CONTENDERS = 4;

    private static final class Counter {
        long value;

        synchronized void add(int amount) {
            value += amount;
        }
    }

    static Callable<Long> uncontended(int locks) {
        Counter[] counters = {new Counter(), new Counter(), new Counter(), new Counter()};
        return () -> {
            long before = counters[0].value;
            for (int i = 0; i < locks; i++) {
                counters[i & 3].add(i);
            }
            return counters[0].value - before;
        };
    }

    static Callable<Long> contended(int locks) {
        return () -> {
            Counter counter = new Counter();
            return Breadth.inThreads(Thread.ofPlatform(), CONTENDERS, _ -> {
                for (int i = 0; i < locks; i++) {
                    counter.add(i);
                }
                return 0;
            }) + counter.value;
        };
    }

    static Callable<Long> reentrantLock(int locks) {
        return () -> {
            ReentrantLock lock = new ReentrantLock();
            Counter counter = new Counter();
            return Breadth.inThreads(Thread.ofPlatform(), CONTENDERS, _ -> {
                for (int i = 0; i < locks; i++) {
                    lock.lock();
                    counter.value += i;
                    lock.unlock();
                }
                return 0;
            }) + counter.value;
        };
    }

    static Callable<Long> waitNotify(int turns) {
        return () -> {
            Counter turn = new Counter();
            return Breadth.inThreads(Thread.ofPlatform(), 2, player -> {
                for (int i = 0; i < turns; i++) {
                    synchronized (turn) {
                        while (turn.value % 2 != player) {
                            turn.wait();
                        }
                        turn.value++;
                        turn.notify();
                    }
                }
                return 0;
            }) + turn.value;
        };
    }

    /** All the threads are alive at once. */
    private static Callable<Long> start(Thread.Builder builder, int threads) {
        return () -> {
            CountDownLatch started = new CountDownLatch(threads);
            return Breadth.inThreads(builder, threads, index -> {
                started.countDown();
                started.await();
                return index;
            });
        };
    }

    static Callable<Long> startPlatform(int threads) {
        return start(Thread.ofPlatform(), threads);
    }

    static Callable<Long> startVirtual(int threads) {
        return start(Thread.ofVirtual(), threads);
    }

    private static Callable<Long> handOver(Thread.Builder builder, int messages) {
        return () -> {
            BlockingQueue<Integer> queue = new ArrayBlockingQueue<>(1);
            return Breadth.inThreads(builder, 2, side -> {
                long sum = 0;
                for (int i = 0; i < messages; i++) {
                    if (side == 0) {
                        queue.put(i);
                    } else {
                        sum += queue.take();
                    }
                }
                return sum;
            });
        };
    }

    static Callable<Long> switchPlatform(int messages) {
        return handOver(Thread.ofPlatform(), messages);
    }

    static Callable<Long> switchVirtual(int messages) {
        return handOver(Thread.ofVirtual(), messages);
    }

    static Callable<Long> collections(int keys) {
        return () -> {
            ConcurrentHashMap<Integer, LongAdder> counts = new ConcurrentHashMap<>();
            ConcurrentSkipListMap<Integer, Integer> sorted = new ConcurrentSkipListMap<>();
            ConcurrentLinkedQueue<Integer> queue = new ConcurrentLinkedQueue<>();
            return Breadth.inThreads(Thread.ofPlatform(), CONTENDERS, _ -> {
                long sum = 0;
                for (int i = 0; i < keys; i++) {
                    counts.computeIfAbsent(i * 31 % keys, _ -> new LongAdder()).increment();
                    sorted.put(i * 17 % 1000, i);
                    queue.add(i);
                    sum += queue.remove();
                }
                return sum;
            }) + counts.size() + sorted.size();
        };
    }

    static Callable<Long> forkJoin(int tasks) {
        return () -> {
            CompletableFuture<Long> chain = CompletableFuture.completedFuture(0L);
            for (int i = 0; i < tasks / 100; i++) {
                chain = chain.thenApplyAsync(sum -> sum + 1);
            }
            return chain.join() + IntStream.range(0, tasks).parallel().mapToObj(Integer::toString).mapToLong(String::length).sum();
        };
    }

    static Callable<Long> threadLocals(int reads) {
        ThreadLocal<int[]> local = ThreadLocal.withInitial(() -> new int[] {3});
        ScopedValue<Integer> scoped = ScopedValue.newInstance();
        return () -> ScopedValue.where(scoped, 4).call(() -> {
            long sum = 0;
            for (int i = 0; i < reads; i++) {
                sum += local.get()[0] + scoped.get();
            }
            return sum;
        });
    }
}
