/** What host.c calls in the VM that it embeds. */
public class Embedded {
    int field;

    static native void tick();

    static int read(Embedded object) {
        return object.field;
    }

    static int recurse(int depth) {
        return recurse(depth + 1) + 1;
    }

    /** Relies on the VM's handler of faults, on knowing the thread's stack, and on the floating-point mode. */
    static void work() {
        Check.equal(null, System.getProperty("sun.java.launcher"));
        for (int round = 0; round < Check.HOT; round++) {
            Check.equal(0, read(new Embedded()));
        }
        Check.fails(NullPointerException.class, () -> read(null));
        Check.fails(StackOverflowError.class, () -> recurse(0));
        Check.equal(1L << 51, Double.doubleToRawLongBits(Double.MIN_NORMAL / Check.opaque(2)));
        System.gc();
    }

    static void startThreads() {
        Thread main = Thread.currentThread();
        Thread.ofPlatform().daemon().start(() -> {
            while (true) {
                tick();
            }
        });
        Thread.ofPlatform().start(() -> {
            try {
                main.join();
                tick();
                System.out.println("outlived main");
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        });
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
    }

    static void format() {
        Check.equal("2a", String.format("%x", 42));
    }

    static void exit() {
        System.exit(7);
    }

    public static void main(String[] args) {
        System.out.println(System.getProperty("java.vm.vendor") + " " + String.join(" ", args));
    }
}
