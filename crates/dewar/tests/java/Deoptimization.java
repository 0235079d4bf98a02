import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.invoke.SwitchPoint;

/** Each case lets the optimizer assume something, and then makes it false. */
public class Deoptimization {
    /** Loads a nested class only now: naming it in code would let the verifier load it early. */
    static <T> T load(Class<T> type, String name) {
        try {
            return type.cast(Class.forName("Deoptimization$" + name).getDeclaredConstructor().newInstance());
        } catch (ReflectiveOperationException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    static class Animal {
        int legs() {
            return 4;
        }
    }

    static class Bird extends Animal {
        @Override
        int legs() {
            return 2;
        }
    }

    static Animal animal = new Animal();
    static Runnable interruption = () -> {};

    /** The subclass arrives while this frame is on the stack. */
    static int legsAround(boolean interrupt) {
        int before = animal.legs();
        // A call that stays a call, so that the frame is not the top one when its code is invalidated.
        descend(20, interrupt);
        return before * 10 + animal.legs();
    }

    static void descend(int depth, boolean interrupt) {
        if (depth > 0) descend(depth - 1, interrupt);
        else if (interrupt) interruption.run();
    }

    static void lateSubclass() {
        for (int round = 0; round < Check.HOT; round++) Check.equal(44, legsAround(false));
        interruption = () -> animal = load(Animal.class, "Bird");
        Check.equal(42, legsAround(true));
        Check.equal(22, legsAround(false));
    }

    interface Gate {
        boolean isOpen();
    }

    static class Shut implements Gate {
        @Override
        public boolean isOpen() {
            return false;
        }
    }

    static class Open implements Gate {
        @Override
        public boolean isOpen() {
            return true;
        }
    }

    static volatile Gate gate = new Shut();
    static volatile long spins;

    static void lateImplementationOnAnotherThread() throws InterruptedException {
        Task waiter = Task.of(() -> {
            while (!gate.isOpen()) spins++;
        });
        Check.eventually(() -> spins > Check.HOT * 50L);
        gate = load(Gate.class, "Open");
        waiter.finish();
    }

    static int effects;

    static double innermost(int selector, long wide, float single) {
        effects++;
        if (selector == 1) return wide + single;
        return 100 / (selector + 2);
    }

    synchronized double middle(int selector, Object lock, int[] fresh) {
        synchronized (lock) {
            double result = fresh[0] + 0.25 + innermost(selector, 1L << 40, 0.5f);
            if (selector != 0) Check.that(Thread.holdsLock(lock) && Thread.holdsLock(this));
            return result + fresh[0]++;
        }
    }

    /** Three inlined frames with operands on their stacks, monitors held and objects that do not escape. */
    static double outermost(int selector, Object lock) {
        int[] fresh = {3};
        long kept = selector * 1000L;
        try {
            return kept + new Deoptimization().middle(selector, lock, fresh) + fresh[0];
        } catch (ArithmeticException expected) {
            return kept + fresh[0];
        } finally {
            effects++;
        }
    }

    static void inlinedFrames() {
        Object lock = new Object();
        for (int selector : new int[] {1, -2}) {
            for (int round = 0; round < Check.HOT; round++) Check.equal(60.25, outermost(0, lock));
            effects = 0;
            Check.equal(selector == 1 ? 0x1p40 + 1010.25 : -1997, outermost(selector, lock));
            Check.that(effects == 2 && !Thread.holdsLock(lock));
        }
    }

    static class Vehicle {
        int wheels() {
            return 4;
        }
    }

    static class Bicycle extends Vehicle {
        @Override
        int wheels() {
            return 2;
        }
    }

    static Vehicle vehicle = new Vehicle();

    /** The frame is invalidated by a call that then throws into it. */
    static int wheelsAfterThrow(boolean interrupt) {
        int before = vehicle.wheels();
        try {
            descend(20, interrupt);
            return before;
        } catch (IllegalStateException expected) {
            return before * 10 + vehicle.wheels();
        }
    }

    static void exceptionIntoInvalidatedFrame() {
        interruption = () -> {
            throw new IllegalStateException();
        };
        for (int round = 0; round < Check.HOT; round++)
            Check.equal(round % 50 == 0 ? 44 : 4, wheelsAfterThrow(round % 50 == 0));
        interruption = () -> {
            vehicle = load(Vehicle.class, "Bicycle");
            throw new IllegalStateException();
        };
        Check.equal(42, wheelsAfterThrow(true));
    }

    static int describe(Object value) {
        return value == null ? -1 : value instanceof Number number ? number.intValue() : value.toString().length();
    }

    static void changingTypes() {
        Object[] values = {1, 2L, "abc", null, new StringBuilder("abcde"), 6.5};
        int[] expected = {1, 2, 3, -1, 5, 6};
        for (int kinds = 1; kinds <= values.length; kinds++) {
            for (int round = 0; round < Check.HOT; round++)
                Check.equal(expected[round % kinds], describe(values[round % kinds]));
        }
    }

    static Object made;

    /** Each `try` can fail only at its first site, and the site before that has a handler that would also match. */
    static int failingStep(int length, int rows, int divisor, int[] array, int index, Object text) {
        try {
            descend(20, false);
        } catch (RuntimeException wrong) {
            return -1;
        }
        try {
            made = new int[length];
        } catch (RuntimeException expected) {
            return 1;
        }
        try {
            made = new int[rows][2];
        } catch (RuntimeException expected) {
            return 2;
        }
        try {
            effects = 100 / divisor;
        } catch (RuntimeException expected) {
            return 3;
        }
        try {
            effects = array[index];
        } catch (RuntimeException expected) {
            return 4;
        }
        try {
            made = (String) text;
        } catch (RuntimeException expected) {
            return 5;
        }
        return 0;
    }

    static void implicitExceptionsFirstInTry() {
        int[] array = {7};
        // Column 0 succeeds. Tables keep the warm-up and the failure at one call site, with no branch to trap at.
        int[] lengths = {1, -1, 1, 1, 1, 1, 1};
        int[] rows = {1, 1, -1, 1, 1, 1, 1};
        int[] divisors = {1, 1, 1, 0, 1, 1, 1};
        int[][] arrays = {array, array, array, array, null, array, array};
        int[] indices = {0, 0, 0, 0, 0, 1, 0};
        Object[] texts = {"", "", "", "", "", "", array};
        int[] steps = {0, 1, 2, 3, 4, 4, 5};
        for (int failure = 1; failure < steps.length; failure++) {
            for (int round = 1; round <= Check.HOT; round++) {
                int at = round / Check.HOT * failure;
                int step = failingStep(lengths[at], rows[at], divisors[at], arrays[at], indices[at], texts[at]);
                Check.equal(steps[at], step);
            }
        }
    }

    static final MutableCallSite SITE = new MutableCallSite(MethodType.methodType(int.class));
    static final SwitchPoint SWITCH = new SwitchPoint();
    static final MethodHandle CURRENT =
        SWITCH.guardWithTest(SITE.dynamicInvoker(), MethodHandles.constant(int.class, 9));

    static int targetsAround(boolean interrupt) throws Throwable {
        int before = (int) CURRENT.invokeExact();
        descend(20, interrupt);
        return before * 10 + (int) CURRENT.invokeExact();
    }

    static void callSites() throws Throwable {
        SITE.setTarget(MethodHandles.constant(int.class, 1));
        for (int round = 0; round < Check.HOT; round++) Check.equal(11, targetsAround(false));
        interruption = () -> SITE.setTarget(MethodHandles.constant(int.class, 2));
        Check.equal(12, targetsAround(true));
        for (int round = 0; round < Check.HOT; round++) Check.equal(22, targetsAround(false));
        interruption = () -> SwitchPoint.invalidateAll(new SwitchPoint[] {SWITCH});
        Check.equal(29, targetsAround(true));
    }

    public static void main(String[] args) throws Throwable {
        // Let `descend` see its rare branch, so that only the assumptions under test fail.
        for (int round = 0; round < Check.HOT; round++) descend(20, round % 2 == 0);
        lateSubclass();
        lateImplementationOnAnotherThread();
        inlinedFrames();
        exceptionIntoInvalidatedFrame();
        implicitExceptionsFirstInTry();
        changingTypes();
        callSites();
        Check.done();
    }
}
