import java.lang.classfile.ClassFile;
import java.lang.constant.ConstantDescs;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.lang.management.ManagementFactory;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Function;
import java.util.function.IntSupplier;
import java.util.function.IntUnaryOperator;

/**
 * Threads, loaders and hidden classes come and go, with hot code, exceptions, deoptimization and method handles. It never
 * asks for a collection until it is done.
 *
 * <p>With no argument it does a few rounds. Given a number of seconds, it runs that long, prints its memory as it goes,
 * and fails if the last third needed over a tenth more than the middle one.
 */
public class Soak {
    private static final int THREADS = 12;
    private static final int SAMPLES = 30;
    private static final MutableCallSite SITE = new MutableCallSite(MethodHandles.identity(int.class));
    private static final MethodHandle THROUGH_SITE = SITE.dynamicInvoker();
    /** Plug-ins that outlive the threads that made them. */
    private static final AtomicReferenceArray<Function<String, Object>> SHARED = new AtomicReferenceArray<>(8);
    private static final AtomicLong TASKS = new AtomicLong();

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((_, thrown) -> {
            thrown.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        if (args.length == 0) {
            for (int round = 0; round < Integer.getInteger("rounds", 3); round++) {
                round();
                System.gc();
            }
            Check.afterCollections(() -> ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount() > THREADS);
        } else {
            runFor(Long.parseLong(args[0]));
        }
        Check.done();
    }

    private static void runFor(long seconds) throws Exception {
        long start = System.nanoTime();
        long[] peaks = new long[3];
        System.out.println("seconds  resident MB  threads started  classes loaded  unloaded");
        for (int sample = 0; sample < SAMPLES; sample++) {
            long peak = 0;
            do {
                round();
                peak = Math.max(peak, residentMegabytes());
            } while (System.nanoTime() - start < seconds * 1_000_000_000 / SAMPLES * (sample + 1));
            peaks[3 * sample / SAMPLES] = Math.max(peaks[3 * sample / SAMPLES], peak);
            var classes = ManagementFactory.getClassLoadingMXBean();
            System.out.printf("%7d %12d %16d %15d %9d%n", (System.nanoTime() - start) / 1_000_000_000, peak, TASKS.get(),
                classes.getTotalLoadedClassCount(), classes.getUnloadedClassCount());
        }
        if (peaks[2] > peaks[1] * 1.1) throw new AssertionError("grew from " + peaks[1] + " to " + peaks[2] + " MB");
    }

    private static long residentMegabytes() throws Exception {
        return Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]) / 256;
    }

    private static void round() throws InterruptedException {
        List<Thread> threads = new ArrayList<>();
        for (int count = 0; count < THREADS; count++) {
            threads.add((count % 3 == 0 ? Thread.ofVirtual() : Thread.ofPlatform()).start(() -> {
                try {
                    task(TASKS.getAndIncrement());
                } catch (Throwable thrown) {
                    throw new AssertionError(thrown);
                }
            }));
        }
        threads.forEach(Thread::getStackTrace);
        for (Thread thread : threads) thread.join();
    }

    private static void task(long number) throws Throwable {
        SplittableRandom random = new SplittableRandom(number);
        Function<String, Object> plugin = number % 4 == 1 ? pluginFromFolder() : new Plugin.Host().plugin();
        int rounds = number % 16 == 0 ? Check.HOT / 4 : 20;
        Check.equal("GREEN 16 Key[number=1, name=key]", plugin.apply(Integer.toString(Math.max(rounds, 20))));
        if (number % 4 == 2) plugin.apply("failures");

        Function<String, Object> older = SHARED.getAndSet(random.nextInt(SHARED.length()), plugin);
        if (older != null) {
            Check.equal("Plugin", ((Throwable) older.apply("exception")).getStackTrace()[0].getClassName());
            if (number % 8 == 0) SITE.setTarget((MethodHandle) older.apply("handle"));
            Check.equal(rounds, count((IntUnaryOperator) older, rounds));
        }
        Check.equal("state", plugin.getClass().getMethod("around", Runnable.class).invoke(null, (Runnable) Thread::yield));
        IntSupplier unique = hidden(number);
        for (int call = 0; call < rounds; call++) Check.equal(("constant " + number).length(), unique.getAsInt());
    }

    private static int count(IntUnaryOperator increment, int rounds) throws Throwable {
        int count = 0;
        for (int round = 0; round < rounds; round++) count = increment.applyAsInt(count) + (int) THROUGH_SITE.invokeExact(0);
        return count;
    }

    @SuppressWarnings("unchecked")
    private static Function<String, Object> pluginFromFolder() throws Exception {
        URL[] path = {Path.of(System.getProperty("java.class.path")).toUri().toURL()};
        return (Function<String, Object>) new URLClassLoader(path, null).loadClass("Plugin").getConstructor().newInstance();
    }

    /** A class whose bytes and strings no other has. */
    private static IntSupplier hidden(long number) throws ReflectiveOperationException {
        byte[] bytes = Generated.classBytes("Unique" + number, ConstantDescs.CD_Object, builder -> builder
            .withInterfaceSymbols(Generated.type("java.util.function.IntSupplier"))
            .withMethodBody("getAsInt", Generated.signature("()I"), ClassFile.ACC_PUBLIC, code -> code.ldc("constant " + number)
                .invokevirtual(ConstantDescs.CD_String, "length", Generated.signature("()I")).ireturn()));
        return (IntSupplier) MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass().getConstructor().newInstance();
    }
}
