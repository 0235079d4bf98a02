import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.lang.management.ThreadInfo;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.LockSupport;
import javax.management.JMException;
import javax.management.NotificationEmitter;
import javax.management.ObjectName;
import javax.management.RuntimeMBeanException;

/** The corners of the interfaces through which a program watches itself. */
public class Observers {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    static void threadIds() {
        for (long id : new long[] {0, -1}) {
            Check.fails(IllegalArgumentException.class, () -> THREADS.getThreadInfo(new long[] {id}, true, false));
        }
        long own = Thread.currentThread().threadId();
        long[] ids = {own, Long.MAX_VALUE, own};
        ThreadInfo[] infos = THREADS.getThreadInfo(ids);
        Check.that(infos[0].getThreadId() == own && infos[1] == null && infos[2].getThreadId() == own);
        long[] times = ((com.sun.management.ThreadMXBean) THREADS).getThreadCpuTime(ids);
        Check.that(times[0] > 0 && times[1] == -1 && times[2] > 0);
    }

    static void carrierWaitsForItsVirtualThread() throws InterruptedException {
        var mounted = new CountDownLatch(1);
        Thread virtual = Thread.ofVirtual().name("busy").start(() -> {
            mounted.countDown();
            while (!Thread.interrupted()) Thread.onSpinWait();
        });
        mounted.await();
        ThreadInfo carrier = Arrays.stream(THREADS.dumpAllThreads(false, false))
                .filter(info -> "busy".equals(info.getLockOwnerName()))
                .findFirst()
                .orElseThrow();
        virtual.interrupt();
        Check.equal(Thread.State.WAITING, carrier.getThreadState());
        Check.equal(System.identityHashCode(virtual), carrier.getLockInfo().getIdentityHashCode());
    }

    static void parkBelow(int depth) {
        if (depth > 0) parkBelow(depth - 1);
        while (depth == 0) LockSupport.park();
    }

    static void allStackTracesAreWhole() throws InterruptedException {
        Thread deep = Thread.ofPlatform().daemon().start(() -> parkBelow(2000));
        Check.eventually(() -> deep.getState() == Thread.State.WAITING && deep.getStackTrace().length == 1024);
        Check.that(Thread.getAllStackTraces().get(deep).length > 2000);
    }

    static void listenerRaisesItsThreshold() throws InterruptedException {
        MemoryPoolMXBean old = ManagementFactory.getMemoryPoolMXBeans().stream()
                .filter(pool -> pool.getType() == MemoryType.HEAP && pool.isUsageThresholdSupported())
                .findFirst()
                .orElseThrow();
        long raised = old.getUsage().getMax();
        BlockingQueue<Thread> listeners = new LinkedBlockingQueue<>();
        ((NotificationEmitter) ManagementFactory.getMemoryMXBean()).addNotificationListener((_, _) -> {
            old.setUsageThreshold(raised);
            listeners.add(Thread.currentThread());
        }, null, null);
        System.gc();
        old.setUsageThreshold(1);
        Check.that(listeners.take() != Thread.currentThread());
        Check.equal(raised, old.getUsageThreshold());
    }

    static Object command(String name, String argument) throws JMException {
        return ManagementFactory.getPlatformMBeanServer().invoke(
                new ObjectName("com.sun.management:type=DiagnosticCommand"),
                name,
                new Object[] {new String[] {argument}},
                new String[] {String[].class.getName()});
    }

    static void settingsAndOptions() throws JMException {
        ManagementFactory.getMemoryMXBean().setVerbose(false);
        ManagementFactory.getClassLoadingMXBean().setVerbose(false);
        Check.contains((String) command("gcClassHistogram", "-all"), "java.lang.String");
        var refusal = Check.fails(RuntimeMBeanException.class, () -> command("threadPrint", "-l=maybe"));
        Check.contains(refusal.getCause().getMessage(), "maybe");
    }

    /** Libraries read a lambda's target from its constants, and count from zero. */
    static void constantPool() throws ReflectiveOperationException {
        var getter = Class.class.getDeclaredMethod("getConstantPool");
        getter.setAccessible(true);
        Object pool = getter.invoke(Observers.class);
        var tagAt = pool.getClass().getMethod("getTagAt", int.class);
        Check.equal("INVALID", tagAt.invoke(pool, 0).toString());
    }

    public static void main(String[] arguments) throws Exception {
        threadIds();
        carrierWaitsForItsVirtualThread();
        allStackTracesAreWhole();
        listenerRaisesItsThreshold();
        settingsAndOptions();
        constantPool();
        Check.done();
    }
}
