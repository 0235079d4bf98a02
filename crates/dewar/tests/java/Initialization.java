import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;

/** When classes are initialized, in what order, and what a failure leaves behind. */
public class Initialization {
    static final StringBuffer LOG = new StringBuffer();

    static int log(String event) {
        LOG.append(event).append(' ');
        return 1;
    }

    static void expect(String events) {
        Check.equal(events, LOG.toString().trim());
        LOG.setLength(0);
    }

    interface Bare {
        int FIELD = log("Bare");
    }

    interface WithDefault {
        int FIELD = log("WithDefault");

        default void method() {}
    }

    static class Parent {
        static int inherited = log("Parent");
    }

    static class Child extends Parent implements Bare, WithDefault {
        static final int CONSTANT = 5;

        static {
            log("Child");
        }

        Child(int argument) {}
    }

    static class Chicken {
        static int before = 1;
        static int seen = Egg.seen;
        static int after = 2;
    }

    static class Egg {
        static int seen = Chicken.before * 10 + Chicken.after;
    }

    static class Broken {
        static int field = log("Broken") / Check.opaque(0);
    }

    static class ChildOfBroken extends Broken {}

    static class ThrowsError {
        static {
            if (Check.opaque(1) == 1) throw new InternalError();
        }
    }

    static final CountDownLatch STARTED = new CountDownLatch(1);

    /** Its accessor gets hot, and so optimized, before the class is initialized. Other threads must still wait. */
    static class Slow {
        static int value;

        static {
            for (int round = 0; round < Check.HOT; round++) Check.equal(0, readSlow());
            try {
                for (int round = 0; round < 400; round++) Check.equal(0, readLukewarm());
                // Compilers that work in the background catch up.
                Thread.sleep(100);
                Check.equal(0, readLukewarm());
                STARTED.countDown();
                Thread.sleep(100);
            } catch (InterruptedException unexpected) {
                throw new AssertionError(unexpected);
            }
            value = log("Slow");
        }

        static int get() {
            return value;
        }
    }

    static int readSlow() {
        return Slow.get() + Slow.value;
    }

    /** A lower tier calls the optimized accessor. */
    static int readLukewarm() {
        return Slow.get();
    }

    static class Late {
        static int value = log("Late");
    }

    static int rarely(boolean touch) {
        return touch ? Late.value : 0;
    }

    static void order() throws Exception {
        Check.that(new Child[1] instanceof Parent[] && !(LOG.toString().equals(Child.class.getName())));
        Class.forName("Initialization$Child", false, Initialization.class.getClassLoader());
        Check.equal(5, Child.CONSTANT);
        expect("");
        Check.equal(1, Child.inherited);
        expect("Parent");
        new Child(log("argument"));
        expect("WithDefault Child argument");
        Check.equal(1, Bare.FIELD);
        expect("Bare");
        Check.equal(10, Chicken.seen);
    }

    static void failures() {
        Throwable first = Check.fails(ExceptionInInitializerError.class, () -> Broken.field++);
        Check.that(first.getCause() instanceof ArithmeticException);
        Throwable second = Check.fails(NoClassDefFoundError.class, () -> Broken.field++);
        Check.equal("Could not initialize class Initialization$Broken", second.getMessage());
        Check.fails(NoClassDefFoundError.class, () -> new ChildOfBroken());
        expect("Broken");
        Check.fails(InternalError.class, () -> new ThrowsError());
        Check.fails(NoClassDefFoundError.class, () -> Class.forName("Initialization$ThrowsError"));
    }

    public static void main(String[] args) throws Exception {
        order();
        failures();

        for (int round = 0; round < Check.HOT; round++) rarely(false);
        expect("");
        Check.equal(1, rarely(true));
        expect("Late");

        new Thread(Initialization::readSlow).start();
        STARTED.await();
        FutureTask<Integer> lukewarm = new FutureTask<>(Initialization::readLukewarm);
        new Thread(lukewarm).start();
        Check.equal(2, readSlow());
        Check.equal(1, (int) lukewarm.get());
        expect("Slow");
        Check.done();
    }
}
