import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntSupplier;

/**
 * Threads, platform and virtual, race through the VM's own shared state. Each round has a seed, which decides what they
 * do and when. {@code -Dseed} is the first, and rounds go on for {@code -Dseconds}.
 */
public class Races {
    static final int THREADS = 4;

    public static void main(String[] args) throws Throwable {
        long seed = Long.getLong("seed", 1), deadline = System.nanoTime() + Long.getLong("seconds", 1) * 1_000_000_000;
        for (int rounds = 0; rounds < 3 || System.nanoTime() < deadline; rounds++, seed++) {
            if (Boolean.getBoolean("verbose")) System.out.println("seed " + seed);
            Random random = new Random(seed);
            try {
                loading(random);
                initialization(random);
                headers(random);
                monitors(random);
                invalidation(random);
            } catch (Throwable failure) {
                throw new AssertionError("with seed " + seed, failure);
            }
        }
        Check.done();
    }

    interface Racer {
        void run(int index, Random random) throws Throwable;
    }

    static void race(Random random, Racer racer) throws Throwable {
        AtomicInteger missing = new AtomicInteger(THREADS);
        var failures = new ConcurrentLinkedQueue<Throwable>();
        List<Thread> threads = new ArrayList<>();
        for (int n = 0; n < THREADS; n++) {
            int index = n;
            Random own = new Random(random.nextLong());
            threads.add((random.nextBoolean() ? Thread.ofVirtual() : Thread.ofPlatform().daemon()).start(() -> {
                missing.decrementAndGet();
                for (int spins = 1; missing.get() > 0; spins++) if (spins % 200_000 == 0) pause();
                try {
                    dawdle(own);
                    racer.run(index, own);
                } catch (Throwable failure) {
                    failures.add(failure);
                }
            }));
        }
        for (Thread thread : threads) {
            thread.join(50_000);
            if (!failures.isEmpty()) throw failures.peek();
            if (thread.isAlive()) throw new AssertionError("stuck at " + Arrays.toString(thread.getStackTrace()));
        }
    }

    /** Threads that only yield can starve another of its carrier. */
    public static void pause() {
        LockSupport.parkNanos(1000);
    }

    static void dawdle(Random random) {
        for (int spins = random.nextInt(1 << random.nextInt(10)); spins > 0; spins--) Thread.onSpinWait();
    }

    /** Has its own copy of the classes in {@link Fresh}, and takes no lock, so that the VM has to settle who wins. */
    static class FreshLoader extends ClassLoader {
        static {
            registerAsParallelCapable();
        }

        final AtomicInteger definitions = new AtomicInteger();

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith("Races$Fresh$")) return super.loadClass(name, resolve);
            try (InputStream file = getResourceAsStream(name + ".class")) {
                byte[] bytes = file.readAllBytes();
                Class<?> defined = defineClass(name, bytes, 0, bytes.length);
                definitions.incrementAndGet();
                return defined;
            } catch (IOException e) {
                throw new ClassNotFoundException(name, e);
            } catch (LinkageError duplicate) {
                Check.contains(duplicate.getMessage(), "duplicate");
                return findLoadedClass(name);
            }
        }

        IntSupplier make(String name) throws ReflectiveOperationException {
            return (IntSupplier) Class.forName("Races$Fresh$" + name, true, this).getConstructor().newInstance();
        }
    }

    public static final AtomicInteger INITIALIZATIONS = new AtomicInteger();

    public static class Fresh {
        public static class Base implements IntSupplier {
            public static final int[] TABLE = new int[1000];

            static {
                INITIALIZATIONS.incrementAndGet();
                for (int n = 0; n < TABLE.length; n++) TABLE[n] = Check.opaque(1);
            }

            public int getAsInt() {
                return TABLE[999];
            }
        }

        public static class Derived extends Base {
            public static int two = 2 * TABLE[999];

            public int getAsInt() {
                return two;
            }
        }

        public static class Broken {
            public static int value = INITIALIZATIONS.incrementAndGet() / Check.opaque(0);
        }

        public static class UsesDerived implements IntSupplier {
            public int getAsInt() {
                return Derived.two + new Derived().getAsInt();
            }
        }

        public static class UsesBroken implements IntSupplier {
            public int getAsInt() {
                return Broken.value;
            }
        }

        /** Optimized while Base has no subclass and the site has its first target. Returns how much has changed. */
        public static class Watcher implements IntSupplier {
            public static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 0));
            static final MethodHandle TARGET = SITE.dynamicInvoker();
            public static volatile Base current = new Base();
            public static volatile int target;

            public int getAsInt() {
                try {
                    pause();
                    int changes = 0;
                    for (int n = 0; n < 500; n++) {
                        Base seen = current;
                        int least = target, isDerived = seen.getClass().getName().length() == 16 ? 0 : 1;
                        Check.equal(1 + isDerived, seen.getAsInt());
                        Check.that((int) TARGET.invokeExact() >= least);
                        changes = isDerived + least;
                    }
                    return changes;
                } catch (Throwable thrown) {
                    throw new AssertionError(thrown);
                }
            }
        }
    }

    static void loading(Random random) throws Throwable {
        FreshLoader loader = new FreshLoader();
        Class<?>[] found = new Class<?>[THREADS];
        race(random, (index, own) -> {
            if (own.nextBoolean()) Class.forName("Races$Fresh$Base", false, loader);
            found[index] = Class.forName("[[LRaces$Fresh$Derived;", false, loader);
        });
        Check.equal(1, Arrays.stream(found).distinct().count());
        Check.equal(2, loader.definitions.get());
    }

    static void initialization(Random random) throws Throwable {
        FreshLoader loader = new FreshLoader();
        IntSupplier usesDerived = loader.make("UsesDerived"), usesBroken = loader.make("UsesBroken");
        AtomicInteger firstFailures = new AtomicInteger();
        INITIALIZATIONS.set(0);
        race(random, (_, own) -> {
            if (own.nextBoolean()) Check.equal(1, loader.make("Base").getAsInt());
            Check.equal(4, usesDerived.getAsInt());
            try {
                throw new AssertionError(usesBroken.getAsInt());
            } catch (ExceptionInInitializerError _) {
                firstFailures.incrementAndGet();
            } catch (NoClassDefFoundError later) {
                Check.contains(later.getMessage(), "Could not initialize");
            }
        });
        Check.equal(2, INITIALIZATIONS.get());
        Check.equal(1, firstFailures.get());
    }

    /** The hash, the lock bits and the collector's age share a word. */
    static void headers(Random random) throws Throwable {
        int[][] objects = new int[2000][1];
        AtomicIntegerArray hashes = new AtomicIntegerArray(objects.length);
        race(random, (index, own) -> {
            for (int n = 0; n < objects.length; n++) {
                int hash = own.nextBoolean() ? System.identityHashCode(objects[n]) : 0;
                synchronized (objects[n]) {
                    objects[n][0]++;
                    if (hash == 0) hash = objects[n].hashCode();
                }
                int known = hashes.compareAndExchange(n, 0, hash);
                Check.that(known == 0 || known == hash);
                if (index == 0 && own.nextInt(4000) == 0) System.gc();
            }
        });
        for (int n = 0; n < objects.length; n++) {
            Check.equal(THREADS, objects[n][0]);
            Check.equal(hashes.get(n), objects[n].hashCode());
        }
    }

    static class Guarded {
        Thread owner;
        int tokens = 2;
    }

    /** Threads take one of too few tokens, so a lost notification or a lost successor leaves them stuck. */
    static void monitors(Random random) throws Throwable {
        Guarded pool = new Guarded();
        Thread[] threads = new Thread[THREADS];
        race(random, (index, own) -> {
            threads[index] = Thread.currentThread();
            for (int n = 0; n < 100; n++) {
                synchronized (pool) {
                    while (pool.tokens == 0) {
                        try {
                            synchronized (pool) {
                                pool.wait(own.nextInt(8) == 0 ? 1 : 0);
                            }
                        } catch (InterruptedException _) {
                            Check.that(Thread.holdsLock(pool));
                        }
                    }
                    pool.tokens--;
                    pool.owner = Thread.currentThread();
                    dawdle(own);
                    if (own.nextInt(64) == 0) Thread.yield();
                    Check.that(pool.owner == Thread.currentThread());
                }
                dawdle(own);
                if (own.nextInt(8) == 0 && threads[own.nextInt(THREADS)] instanceof Thread other) other.interrupt();
                synchronized (pool) {
                    pool.tokens++;
                    if (own.nextInt(4) == 0) pool.notifyAll();
                    else pool.notify();
                }
            }
        });
        Check.equal(2, pool.tokens);
    }

    /** The changes come before, while or after the optimizer works on the code that they break. */
    static void invalidation(Random random) throws Throwable {
        FreshLoader loader = new FreshLoader();
        IntSupplier watcher = loader.make("Watcher");
        Class<?> type = watcher.getClass();
        race(random, (index, own) -> {
            for (int calls = own.nextInt(40); index < 2 && calls > 0; calls--) watcher.getAsInt();
            if (index == 0) type.getField("current").set(null, loader.make("Derived"));
            if (index == 1) {
                MutableCallSite site = (MutableCallSite) type.getField("SITE").get(null);
                site.setTarget(MethodHandles.constant(int.class, 1));
                MutableCallSite.syncAll(new MutableCallSite[] {site});
                type.getField("target").setInt(null, 1);
            }
            while (watcher.getAsInt() < 2) dawdle(own);
        });
    }
}
