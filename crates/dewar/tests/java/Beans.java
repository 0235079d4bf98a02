import com.sun.management.GarbageCollectionNotificationInfo;
import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryNotificationInfo;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.LockSupport;
import javax.management.MBeanServer;
import javax.management.Notification;
import javax.management.NotificationEmitter;
import javax.management.ObjectName;
import javax.management.RuntimeMBeanException;
import javax.management.openmbean.CompositeData;

/** The management beans as monitoring libraries use them. */
public class Beans {
    static final MBeanServer SERVER = ManagementFactory.getPlatformMBeanServer();
    static final com.sun.management.ThreadMXBean THREADS =
            (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    static volatile Object sink;

    public static void main(String[] arguments) throws Exception {
        notifications();
        everyAttribute();
        allocation();
        contention();
        commands();
        virtualThreadsInDumps();
        Check.done();
    }

    static void everyAttribute() throws Exception {
        int count = 0;
        for (ObjectName name : SERVER.queryNames(null, null)) {
            for (var attribute : SERVER.getMBeanInfo(name).getAttributes()) {
                try {
                    if (attribute.isReadable()) SERVER.getAttribute(name, attribute.getName());
                    count++;
                } catch (RuntimeMBeanException failure) {
                    Check.that(attribute.getName().matches(".*Threshold.*|BootClassPath"));
                    Check.contains(failure.getCause().getMessage(), "is not supported");
                }
            }
        }
        Check.that(count > 150);
    }

    static void notifications() throws Exception {
        BlockingQueue<Notification> collections = new LinkedBlockingQueue<>(), warnings = new ArrayBlockingQueue<>(1);
        for (var collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            ((NotificationEmitter) collector).addNotificationListener((news, _) -> collections.add(news), null, null);
        }
        ((NotificationEmitter) ManagementFactory.getMemoryMXBean())
                .addNotificationListener((news, _) -> warnings.offer(news), null, null);
        MemoryPoolMXBean old = ManagementFactory.getMemoryPoolMXBeans().stream()
                .filter(pool -> pool.getType() == MemoryType.HEAP && pool.isUsageThresholdSupported())
                .findFirst().orElseThrow();
        old.setCollectionUsageThreshold(8 << 20);
        sink = new byte[8 << 20];
        System.gc();

        GarbageCollectionNotificationInfo info;
        do {
            info = GarbageCollectionNotificationInfo.from((CompositeData) collections.take().getUserData());
        } while (!info.getGcCause().equals("System.gc()"));
        Check.equal("end of major GC", info.getGcAction());
        Check.that(info.getGcInfo().getMemoryUsageAfterGc().get(old.getName()).getUsed() >= 8 << 20);
        Check.that(info.getGcInfo().getDuration() >= 0 && info.getGcInfo().getId() >= 1);
        var warning = MemoryNotificationInfo.from((CompositeData) warnings.take().getUserData());
        Check.equal(old.getName(), warning.getPoolName());
        Check.that(old.isCollectionUsageThresholdExceeded());
        old.setCollectionUsageThreshold(0);
    }

    static void allocation() {
        long id = Thread.currentThread().threadId(), total = THREADS.getTotalThreadAllocatedBytes();
        long before = THREADS.getThreadAllocatedBytes(new long[] {id})[0];
        for (int i = 0; i < 20_000; i++) sink = new long[126];
        sink = new long[1 << 20];
        long excess = THREADS.getCurrentThreadAllocatedBytes() - before - 20_000 * 1024 - (8 << 20);
        Check.that(excess >= 0 && excess < 10_000);
        Check.that(THREADS.getTotalThreadAllocatedBytes() - total > 28_000_000);
    }

    static void contention() throws Exception {
        THREADS.setThreadContentionMonitoringEnabled(true);
        Object lock = new Object();
        Thread blocked = new Thread(() -> {
            synchronized (lock) {
                sink = lock;
            }
        });
        synchronized (lock) {
            blocked.start();
            Check.eventually(() -> THREADS.getThreadInfo(blocked.threadId()).getBlockedTime() >= 5);
            var own = THREADS.getThreadInfo(new long[] {Thread.currentThread().threadId()}, true, false)[0];
            Check.equal("contention", own.getLockedMonitors()[0].getLockedStackFrame().getMethodName());
        }
        blocked.join();
    }

    static void commands() throws Exception {
        var name = new ObjectName("com.sun.management:type=DiagnosticCommand");
        Object dump = SERVER.invoke(name, "threadPrint", new Object[] {new String[0]}, new String[] {"[Ljava.lang.String;"});
        Check.contains((String) dump, "at Beans.commands(");
        Check.contains((String) SERVER.invoke(name, "vmVersion", null, null), "JDK 25");
    }

    static void holdAndPark(Object inner, int depth) {
        synchronized (inner) {
            if (depth > 0) {
                holdAndPark(new StringBuilder(), depth - 1);
            } else if (Thread.currentThread().isVirtual()) {
                while (!Thread.currentThread().isInterrupted()) LockSupport.park(THREADS);
            }
        }
    }

    static void virtualThreadsInDumps() throws Exception {
        StringBuffer held = new StringBuffer();
        for (int i = 0; i < Check.HOT; i++) holdAndPark(held, 2);
        Thread holder = Thread.ofVirtual().name("holder").start(() -> holdAndPark(held, 2));
        Check.eventually(() -> holder.getState() == Thread.State.WAITING);
        Thread blocked = Thread.ofVirtual().name("blocked").start(() -> held.append(1));
        Check.eventually(() -> blocked.getState() == Thread.State.BLOCKED);

        Path file = Files.createTempDirectory("dump").resolve("threads");
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class)
                .dumpThreads(file.toString(), HotSpotDiagnosticMXBean.ThreadDumpFormat.TEXT_PLAIN);
        String dump = Files.readString(file).replaceAll("@\\w+>|\\(.*\\)|java.base/|java.lang.", "").replaceAll("\\s+", " ");
        Files.delete(file);
        Files.delete(file.getParent());
        Check.contains(dump, "\"holder\" virtual WAITING");
        Check.contains(dump, "at Beans.holdAndPark - locked <StringBuffer at Beans.lambda");
        Check.contains(dump, "at StringBuffer.append - waiting to lock <StringBuffer at Beans.lambda");
        holder.interrupt();
        blocked.join();
    }
}
