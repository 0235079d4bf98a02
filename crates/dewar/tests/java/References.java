import java.lang.ref.Cleaner;
import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.atomic.AtomicInteger;

/** Soft, weak and phantom references, Cleaner and finalizers. */
public class References {
    static Object strong;
    static volatile Object resurrected;
    static final AtomicInteger FINALIZED = new AtomicInteger();

    static class Phoenix {
        final int[] payload = {42};

        @Override
        @SuppressWarnings("removal")
        protected void finalize() {
            FINALIZED.incrementAndGet();
            resurrected = this;
            throw new IllegalStateException("the finalizer thread ignores this");
        }
    }

    static void weakAndSoft() throws InterruptedException {
        ReferenceQueue<Object> queue = new ReferenceQueue<>();
        strong = new Object();
        Reference<Object> weak = new WeakReference<>(strong, queue), cleared = new WeakReference<>(strong, queue);
        Reference<Object> soft = new SoftReference<>(new Object()), behindSoft = new WeakReference<>(soft.get());
        cleared.clear();
        System.gc();
        Check.that(weak.get() == strong && weak.refersTo(strong) && queue.poll() == null);
        Check.that(soft.get() != null && behindSoft.get() == soft.get());
        strong = null;
        System.gc();
        Check.that(weak.get() == null && weak.refersTo(null));
        Check.that(queue.remove(20_000) == weak && queue.poll() == null && cleared.get() == null);
    }

    static void weakMap() throws InterruptedException {
        Map<Object, Integer> map = new WeakHashMap<>();
        strong = new Object();
        map.put(strong, -1);
        for (int i = 0; i < 100; i++) map.put(new Object(), i);
        Check.afterCollections(() -> map.size() == 1);
        Check.equal(-1, (int) map.get(strong));
    }

    /** Weak references go before finalization; phantom ones only once the object cannot come back. */
    static void finalization() throws InterruptedException {
        ReferenceQueue<Object> queue = new ReferenceQueue<>();
        strong = new Phoenix();
        Reference<Object> weak = new WeakReference<>(strong), phantom = new PhantomReference<>(strong, queue);
        Check.that(phantom.get() == null && phantom.refersTo(strong));
        strong = null;
        Check.afterCollections(() -> resurrected != null);
        System.gc();
        Check.that(weak.get() == null && phantom.refersTo(resurrected) && queue.poll() == null);
        Check.equal(42, ((Phoenix) resurrected).payload[0]);
        resurrected = null;
        Check.afterCollections(() -> queue.poll() == phantom);
        Check.equal(1, FINALIZED.get());
    }

    static void makePhoenix() {
        new Phoenix();
    }

    /** Optimized allocation registers finalizers too, even for an object that nothing uses. */
    static void hotFinalizers() throws InterruptedException {
        FINALIZED.set(0);
        for (int round = 0; round < Check.HOT; round++) makePhoenix();
        Check.afterCollections(() -> FINALIZED.get() == Check.HOT);
    }

    static class Base {
        Base(boolean failsLate) {
            if (failsLate) throw new IllegalStateException();
        }
    }

    /** Its constructor fails before Object's has run, or after. */
    static class Guarded extends Base {
        static final AtomicInteger FINALIZED = new AtomicInteger();

        Guarded(boolean failsEarly) {
            super(passes(failsEarly));
        }

        static boolean passes(boolean fails) {
            if (fails) throw new IllegalStateException();
            return true;
        }

        @Override
        @SuppressWarnings("removal")
        protected void finalize() {
            FINALIZED.incrementAndGet();
        }
    }

    /** JLS 12.6.1: an object is finalizable only once Object's constructor has completed on it. */
    @SuppressWarnings("removal")
    static void failedConstructors() throws InterruptedException {
        for (int round = 0; round < Check.HOT; round++) strong = new Base(false);
        for (int round = 0; round < Check.HOT; round++) {
            Check.fails(IllegalStateException.class, () -> new Guarded(true));
            Check.fails(IllegalStateException.class, () -> new Guarded(false));
        }
        Check.afterCollections(() -> Guarded.FINALIZED.get() >= Check.HOT);
        System.gc();
        System.runFinalization();
        Check.equal(Check.HOT, Guarded.FINALIZED.get());
    }

    static void cleaner() throws InterruptedException {
        AtomicInteger cleaned = new AtomicInteger();
        Cleaner cleaner = Cleaner.create();
        for (int i = 0; i < 10; i++) cleaner.register(new Object(), cleaned::incrementAndGet);
        Check.afterCollections(() -> cleaned.get() == 10);
    }

    static boolean survives(boolean collect) {
        Object object = new Object();
        Reference<Object> weak = new WeakReference<>(object);
        if (collect) System.gc();
        boolean alive = weak.get() != null;
        Reference.reachabilityFence(object);
        return alive;
    }

    public static void main(String[] args) throws Exception {
        weakAndSoft();
        weakMap();
        finalization();
        hotFinalizers();
        failedConstructors();
        cleaner();
        for (int round = 0; round < Check.HOT; round++) Check.that(survives(round % 5000 == 0));
        Check.done();
    }
}
