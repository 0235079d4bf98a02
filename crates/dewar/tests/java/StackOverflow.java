import java.lang.reflect.InvocationTargetException;

/** StackOverflowError can be caught, again and again, and leaves the thread in working order. */
public class StackOverflow {
    static int entered, left;

    static int plain(int depth) {
        return plain(depth + 1) + 1;
    }

    static double wide(long a, long b, long c, long d, double e, double f, Object g, Object h, long i, long j) {
        return wide(b, c, d, a, f, e, h, new int[1], j, i) + a + b + c + d + e + f + i + j + g.hashCode();
    }

    static synchronized void locked(Object lock) {
        synchronized (lock) {
            entered++;
            try {
                locked(lock);
            } finally {
                left++;
            }
        }
    }

    /** Each frame catches the error and needs more stack to go on. */
    static int recoverAtTheEdge() {
        try {
            return recoverAtTheEdge();
        } catch (StackOverflowError expected) {
            return shallow(50);
        }
    }

    static int shallow(int depth) {
        return depth == 0 ? 0 : shallow(depth - 1) + 1;
    }

    public static void reflective() throws Throwable {
        try {
            StackOverflow.class.getMethod("reflective").invoke(null);
        } catch (InvocationTargetException wrapped) {
            throw wrapped.getCause();
        }
    }

    /** Recurses through native code: the VM calls the loader, which calls the VM. */
    static class Reentrant extends ClassLoader {
        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            return Class.forName(name.concat("x"), false, this);
        }
    }

    static void all() {
        for (int round = 0; round < 5; round++) {
            Throwable thrown = Check.fails(StackOverflowError.class, () -> plain(0));
            Check.equal("plain", thrown.getStackTrace()[0].getMethodName());
            Check.fails(StackOverflowError.class, () -> wide(1, 2, 3, 4, 5, 6, "", "", 7, 8));
            Object lock = new Object();
            Check.fails(StackOverflowError.class, () -> locked(lock));
            Check.that(entered == left && !Thread.holdsLock(lock) && !Thread.holdsLock(StackOverflow.class));
            Check.equal(50, recoverAtTheEdge());
        }
        Check.fails(StackOverflowError.class, () -> new Reentrant().loadClass("x"));
    }

    static void onThread(long stackSize, Runnable action) throws InterruptedException {
        boolean[] finished = {false};
        Thread.ofPlatform().stackSize(stackSize).start(() -> {
            action.run();
            finished[0] = true;
        }).join();
        Check.that(finished[0]);
    }

    public static void main(String[] args) throws Exception {
        Check.equal(5000, shallow(5000));
        all();
        Check.fails(StackOverflowError.class, StackOverflow::reflective);
        onThread(256 << 10, StackOverflow::all);
        onThread(128 << 20, () -> Check.equal(500_000, shallow(500_000)));
        Check.done();
    }
}
