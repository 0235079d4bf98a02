import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryType;
import java.lang.management.MemoryUsage;
import java.util.Arrays;

/** The management beans that build tools, databases and loggers read. */
public class Management {
    static long collections() {
        return ManagementFactory.getGarbageCollectorMXBeans()
            .stream()
            .mapToLong(GarbageCollectorMXBean::getCollectionCount)
            .sum();
    }

    public static void main(String[] args) throws Exception {
        var runtime = ManagementFactory.getRuntimeMXBean();
        Check.that(runtime.getName().startsWith(ProcessHandle.current().pid() + "@"));
        Check.that(runtime.getInputArguments().contains("-Xmx64m") && runtime.getUptime() >= 0);
        Check.that(Math.abs(System.currentTimeMillis() - runtime.getStartTime()) < 600_000);
        Check.equal("25", runtime.getSpecVersion());

        byte[] ballast = new byte[8 << 20];
        MemoryUsage heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage();
        Check.that(
            heap.getUsed() >= ballast.length && heap.getUsed() <= heap.getCommitted() && heap.getMax() <= 64 << 20);
        Check.that(Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory() >= ballast.length);
        Check.that(
            ManagementFactory.getMemoryPoolMXBeans().stream().anyMatch(pool -> pool.getType() == MemoryType.HEAP));
        java.lang.ref.Reference.reachabilityFence(ballast);
        long before = collections();
        System.gc();
        Check.that(collections() > before);

        var threads = ManagementFactory.getThreadMXBean();
        long id = Thread.currentThread().threadId();
        Check.that(
            threads.getThreadCount() > 1 && Arrays.stream(threads.getAllThreadIds()).anyMatch(other -> other == id));
        Check.that(threads.getCurrentThreadCpuTime() > 0);
        Check.equal("main", threads.getThreadInfo(id).getThreadName());

        Check.that(ManagementFactory.getClassLoadingMXBean().getLoadedClassCount() > 300);
        Check.equal(Runtime.getRuntime().availableProcessors(),
            ManagementFactory.getOperatingSystemMXBean().getAvailableProcessors());
        var name = new javax.management.ObjectName(ManagementFactory.RUNTIME_MXBEAN_NAME);
        Check.equal(System.getProperty("java.vm.name"),
            ManagementFactory.getPlatformMBeanServer().getAttribute(name, "VmName"));
        Check.done();
    }
}
