import java.io.IOException;

/** Handler selection, finally, and the state that a handler sees. */
public class Exceptions {
    static final Throwable[] THROWN = {
        null, new IllegalStateException(), new IllegalArgumentException(), new IOException(), new InternalError(),
    };
    static int finallies;

    static void raise(Throwable thrown, int depth) throws Throwable {
        if (depth > 0) raise(thrown, depth - 1);
        if (thrown != null) throw thrown;
    }

    static int select(Throwable thrown) throws Throwable {
        try {
            try {
                raise(thrown, 3);
                return 0;
            } catch (IllegalStateException caught) {
                return 1;
            } finally {
                finallies++;
            }
        } catch (ArithmeticException | IllegalArgumentException caught) {
            return 2;
        } catch (Exception caught) {
            return caught == thrown ? 3 : -1;
        } catch (Error caught) {
            return 4;
        }
    }

    /** Each step can throw, and the handler reports the locals as they were then. */
    static double progress(int[] array, int index, int divisor, Object object) {
        int steps = 0;
        long wide = 0;
        double real = 0;
        String text = "";
        try {
            steps = 1;
            wide = array.length;
            steps = 2;
            real = array[index] + 0.5;
            steps = 3;
            wide += 10 / divisor;
            steps = 4;
            text = (String) object;
            steps = 5;
        } catch (RuntimeException caught) {
            steps = -steps;
        }
        return steps * 1000 + wide * 10 + real + text.length();
    }

    @SuppressWarnings("finally")
    static int finallyOverrides() {
        try {
            throw (RuntimeException) THROWN[1];
        } finally {
            return 2;
        }
    }

    static int finallyInLoop() {
        int total = 0;
        for (int i = 0; i < 5; i++) {
            try {
                if (i == 1) continue;
                if (i == 3) return total;
                total += 10;
            } finally {
                total++;
            }
        }
        return -1;
    }

    static synchronized void throwHoldingClass() throws Throwable {
        synchronized (THROWN) {
            raise(THROWN[3], 0);
        }
    }

    static void monitorsAreReleased() throws Throwable {
        try {
            throwHoldingClass();
            Check.that(false);
        } catch (IOException expected) {
            Check.that(!Thread.holdsLock(Exceptions.class) && !Thread.holdsLock(THROWN));
        }
    }

    record Resource(String name) implements AutoCloseable {
        @Override
        public void close() {
            throw new IllegalStateException(name);
        }
    }

    static void suppression() {
        Throwable thrown = Check.fails(IOException.class, () -> {
            try (Resource _ = new Resource("outer"); Resource _ = new Resource("inner")) {
                throw new IOException();
            }
        });
        Check.equal("inner", thrown.getSuppressed()[0].getMessage());
        Check.equal("outer", thrown.getSuppressed()[1].getMessage());
    }

    static void implicitExceptions(int[] array) {
        Check.equal(-1000.0, progress(null, 0, 1, ""));
        Check.equal(-1990.0, progress(array, 1, 1, ""));
        Check.equal(-2982.5, progress(array, 0, 0, ""));
        Check.equal(-3882.5, progress(array, 0, 1, array));
    }

    static synchronized int lockedQuotient(int[] array, int index) {
        return 14 / (array[index & 1] - (index & 2) * 7 / 2);
    }

    /** Only the handler that reads its exception needs a real one. */
    static int partlyIgnored(int[] array, int index) {
        try {
            try {
                return lockedQuotient(index == 4 ? null : array, index);
            } catch (ArithmeticException read) {
                return read.getMessage().length();
            } catch (NullPointerException ignored) {
            }
        } catch (RuntimeException ignored) {
            return Thread.holdsLock(Exceptions.class) ? 0 : -1;
        }
        return -2;
    }

    public static void main(String[] args) throws Throwable {
        int[] array = {7};
        for (int round = 0; round < Check.HOT; round++) {
            Check.equal(round % 5, select(THROWN[round % 5]));
            Check.equal(5119.5, progress(array, 0, 1, "ab"));
            Check.equal(2, finallyOverrides());
            Check.equal(23, finallyInLoop());
            monitorsAreReleased();
            Check.equal(new int[] {2, -1, 9, -1, -2}[round % 5], partlyIgnored(array, round % 5));
        }
        Check.equal(Check.HOT, finallies);
        for (int round = 0; round < Check.HOT / 2; round++) implicitExceptions(array);
        Check.fails(NullPointerException.class, () -> {
            throw THROWN[0];
        });
        suppression();
        Check.done();
    }
}
