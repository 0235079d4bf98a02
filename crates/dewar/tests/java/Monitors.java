import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.atomic.AtomicLong;

/** Locking, from the uncontended fast path to wait and notify. */
public class Monitors {
    long count;

    synchronized void increment() {
        synchronized (this) {
            count++;
        }
    }

    static void contention() throws InterruptedException {
        Monitors shared = new Monitors();
        int hash = shared.hashCode();
        Task.inParallel(4, () -> {
            for (int i = 0; i < Check.HOT * 2; i++) {
                shared.increment();
                new Monitors().increment();
            }
        });
        Check.equal(8L * Check.HOT, shared.count);
        Check.equal(hash, shared.hashCode());
    }

    /** Holds more locks than a small lock stack has room for, some of them twice and not in a row. */
    static void nest(Object[] locks, int depth, Check.Action innermost) throws Throwable {
        if (depth == 0) {
            innermost.run();
            return;
        }
        synchronized (locks[depth % locks.length]) {
            nest(locks, depth - 1, innermost);
            Check.that(Thread.holdsLock(locks[depth % locks.length]));
        }
    }

    static void nesting() throws Throwable {
        for (int round = 0; round < Check.HOT / 20; round++) {
            Object[] locks = new Object[1 + round % 30];
            for (int i = 0; i < locks.length; i++) locks[i] = new Object();
            nest(locks, 40, round % 500 == 7 ? System::gc : locks[0]::notifyAll);
            for (Object lock : locks) Check.that(!Thread.holdsLock(lock));
        }
    }

    static void blocking() throws InterruptedException {
        Monitors shared = new Monitors();
        Task blocked;
        synchronized (shared) {
            blocked = Task.of(shared::increment).reaches(Thread.State.BLOCKED);
            blocked.interrupt();
            System.gc();
            Check.equal(0, shared.count);
        }
        blocked.finish();
        Check.equal(1, shared.count);
    }

    /** Waiting gives up every level of a lock, and takes them all back. */
    static void waiting() throws InterruptedException {
        Object lock = new Object();
        Object[] locks = {lock};
        Task notified = Task.of(() -> nest(locks, 3, lock::wait)).reaches(Thread.State.WAITING);
        System.gc();
        synchronized (lock) {
            lock.notify();
            notified.reaches(Thread.State.BLOCKED);
        }
        notified.finish();

        Task interrupted =
            Task.of(() -> nest(locks, 3, () -> Check.fails(InterruptedException.class, lock::wait)));
        interrupted.reaches(Thread.State.WAITING).interrupt();
        interrupted.finish();

        synchronized (lock) {
            lock.wait(5);
            Check.fails(IllegalArgumentException.class, () -> lock.wait(-1));
            Thread.currentThread().interrupt();
            Check.fails(InterruptedException.class, lock::wait);
        }
        Check.fails(IllegalMonitorStateException.class, lock::wait);
        Check.fails(IllegalMonitorStateException.class, lock::notifyAll);
        Check.fails(NullPointerException.class, () -> nest(new Object[1], 1, () -> {}));
    }

    /** Whoever takes a monitor from a waiter sees it waiting, and once it has notified, blocked. */
    static void statesUnderTheLock() throws InterruptedException {
        Thread main = Thread.currentThread();
        for (int round = 0; round < 50; round++) {
            AtomicLong lock = new AtomicLong();
            Task waiter = Task.of(() -> {
                synchronized (lock) {
                    lock.set(1);
                    while (main.getState() != Thread.State.BLOCKED) Thread.yield();
                    while (lock.get() == 1) lock.wait();
                    Check.equal(Thread.State.RUNNABLE, Thread.currentThread().getState());
                }
            });
            while (lock.get() == 0) Thread.yield();
            synchronized (lock) {
                Check.equal(Thread.State.WAITING, waiter.getState());
                lock.set(2);
                lock.notify();
                Thread.sleep(1);
                Check.equal(Thread.State.BLOCKED, waiter.getState());
            }
            waiter.finish();
        }
    }

    static class Channel {
        private final Queue<Integer> items = new ArrayDeque<>();

        synchronized void put(int item) throws InterruptedException {
            while (items.size() == 4) wait();
            items.add(item);
            notifyAll();
        }

        synchronized int take() throws InterruptedException {
            while (items.isEmpty()) wait();
            notifyAll();
            return items.remove();
        }
    }

    static void producersAndConsumers() throws InterruptedException {
        Channel channel = new Channel();
        int count = Check.HOT / 20;
        AtomicLong sum = new AtomicLong();
        Task producers = Task.of(() -> Task.inParallel(2, () -> {
            for (int i = 1; i <= count; i++) channel.put(i);
        }));
        Task.inParallel(2, () -> {
            for (int i = 0; i < count; i++) sum.addAndGet(channel.take());
        });
        producers.finish();
        Check.equal((long) count * (count + 1), sum.get());
    }

    public static void main(String[] args) throws Throwable {
        contention();
        nesting();
        blocking();
        waiting();
        statesUnderTheLock();
        producersAndConsumers();
        Check.done();
    }
}
