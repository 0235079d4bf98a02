import java.lang.management.ManagementFactory;
import java.lang.management.ThreadInfo;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;

/** What the thread bean says of threads that are stuck on monitors and on locks. */
public class ThreadBean {
    static final ThreadMXBean BEAN = ManagementFactory.getThreadMXBean();
    static final Phaser BOTH_HOLD_ONE = new Phaser(2);

    static void enter(Object first, Object second) {
        synchronized (first) {
            BOTH_HOLD_ONE.arriveAndAwaitAdvance();
            synchronized (second) {
                throw new AssertionError();
            }
        }
    }

    static void lock(ReentrantLock first, ReentrantLock second) {
        first.lock();
        BOTH_HOLD_ONE.arriveAndAwaitAdvance();
        second.lock();
    }

    static long start(Runnable task) {
        return Thread.ofPlatform().daemon().start(task).threadId();
    }

    static boolean areExactly(long[] found, long... expected) {
        return found != null && Arrays.equals(Arrays.stream(found).sorted().toArray(), expected);
    }

    /** It is blocked from its notification until it has the monitor again. */
    static void notifiedWaiterWasBlocked() throws InterruptedException {
        Object monitor = new Object();
        long[] counts = new long[2];
        Thread waiter = Thread.ofPlatform().start(() -> {
            synchronized (monitor) {
                counts[0] = BEAN.getThreadInfo(Thread.currentThread().threadId()).getBlockedCount();
                try {
                    monitor.wait();
                } catch (InterruptedException unexpected) {
                    throw new AssertionError(unexpected);
                }
                counts[1] = BEAN.getThreadInfo(Thread.currentThread().threadId()).getBlockedCount();
            }
        });
        Check.eventually(() -> waiter.getState() == Thread.State.WAITING);
        synchronized (monitor) {
            monitor.notify();
        }
        waiter.join();
        Check.that(counts[1] > counts[0]);
    }

    public static void main(String[] args) throws Exception {
        notifiedWaiterWasBlocked();
        Check.equal(null, BEAN.findDeadlockedThreads());
        long started = BEAN.getTotalStartedThreadCount();
        int daemons = BEAN.getDaemonThreadCount();

        Object left = new Object(), right = new Object();
        long a = start(() -> enter(left, right)), b = start(() -> enter(right, left));
        Check.eventually(() -> areExactly(BEAN.findMonitorDeadlockedThreads(), a, b));
        ReentrantLock upper = new ReentrantLock(), lower = new ReentrantLock();
        long c = start(() -> lock(upper, lower)), d = start(() -> lock(lower, upper));
        Check.eventually(() -> areExactly(BEAN.findDeadlockedThreads(), a, b, c, d));
        Check.that(areExactly(BEAN.findMonitorDeadlockedThreads(), a, b));
        Check.equal(started + 4, BEAN.getTotalStartedThreadCount());
        Check.equal(daemons + 4, BEAN.getDaemonThreadCount());
        Check.that(BEAN.getPeakThreadCount() >= BEAN.getThreadCount());

        ThreadInfo[] infos = BEAN.getThreadInfo(new long[] {a, c, Long.MAX_VALUE}, true, true);
        ThreadInfo blocked = infos[0], parked = infos[1];
        Check.equal(null, infos[2]);
        Check.equal(Thread.State.BLOCKED, blocked.getThreadState());
        Check.equal(b, blocked.getLockOwnerId());
        Check.equal(right.hashCode(), blocked.getLockInfo().getIdentityHashCode());
        Check.equal(left.hashCode(), blocked.getLockedMonitors()[0].getIdentityHashCode());
        Check.equal("enter", blocked.getStackTrace()[0].getMethodName());
        Check.that(blocked.getBlockedCount() > 0 && blocked.getLockedSynchronizers().length == 0);
        Check.equal(Thread.State.WAITING, parked.getThreadState());
        Check.equal(d, parked.getLockOwnerId());
        Check.that(parked.getWaitedCount() > 0 && parked.getLockedSynchronizers().length == 1);
        Check.equal(2, BEAN.getThreadInfo(c, 2).getStackTrace().length);
        Check.equal(BEAN.getThreadCount(), BEAN.dumpAllThreads(false, false).length);

        Check.that(BEAN.getThreadCpuTime(a) > 0 && BEAN.getThreadUserTime(a) >= 0);
        Check.equal(-1, BEAN.getThreadCpuTime(Long.MAX_VALUE));
        Check.done();
    }
}
