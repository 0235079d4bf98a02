import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;

/** Leaves threads in every state, says "ready", and stays until its input ends. */
public class Stuck {
    static final class Left {}

    static final class Awaited {}

    static final class Counted {}

    static final Left LEFT = new Left();
    static final Awaited AWAITED = new Awaited();
    static final ReentrantLock RIGHT = new ReentrantLock();
    static final CountDownLatch BOTH = new CountDownLatch(2);
    static final Counted[] KEPT = new Counted[1234];

    static void meet() {
        BOTH.countDown();
        while (BOTH.getCount() > 0) Thread.yield();
    }

    static void leftThenRight() {
        synchronized (LEFT) {
            meet();
            RIGHT.lock();
        }
    }

    static void rightThenLeft() {
        RIGHT.lock();
        meet();
        synchronized (LEFT) {
            RIGHT.unlock();
        }
    }

    static void await() throws InterruptedException {
        synchronized (AWAITED) {
            AWAITED.wait();
        }
    }

    static synchronized void holdAndSleep(long millis) throws InterruptedException {
        if (millis > 0) Thread.sleep(millis);
    }

    static void sleepWhenHot() throws InterruptedException {
        for (int i = 0; i <= 100_000; i++) holdAndSleep(i / 100_000 * 1_000_000);
    }

    static Thread start(Thread.Builder builder, String name, Check.Action action) {
        return builder.name(name).start(() -> Check.fails(InterruptedException.class, action));
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < KEPT.length; i++) KEPT[i] = new Counted();
        var daemons = Thread.ofPlatform().daemon();
        Thread left = start(daemons, "left", Stuck::leftThenRight), right = start(daemons, "right", Stuck::rightThenLeft);
        Thread waiter = start(daemons, "waiter", Stuck::await), sleeper = start(daemons, "sleeper", Stuck::sleepWhenHot);
        Thread virtual = start(Thread.ofVirtual(), "virtual", Stuck::await);
        Check.eventually(() -> RIGHT.hasQueuedThreads() && right.getState() == Thread.State.BLOCKED
                && List.of(left, waiter, virtual).stream().allMatch(each -> each.getState() == Thread.State.WAITING)
                && sleeper.getState() == Thread.State.TIMED_WAITING);
        System.out.println("ready");
        System.in.read();
    }
}
