/** Methods that are called once and get hot in a loop, with every kind of state live across the switch. */
public class OnStackReplacement {
    static final int TRIPS = Check.HOT * 20;
    static final long SUM = (long) TRIPS * (TRIPS - 1) / 2;

    static void locals(byte small, float single, String text) {
        long sum = 0;
        double real = 0;
        int[] counter = {0};
        Object unset = null;
        {
            // These slots are dead in the loop, and are reused afterwards with other types.
            Object dead = new Object();
            long alsoDead = dead.hashCode();
            Check.that(alsoDead >= 0);
        }
        for (int i = 0; i < TRIPS; i++) {
            sum += i;
            real += 0.5;
            counter = new int[] {counter[0] + 1};
        }
        Check.equal(SUM, sum);
        Check.equal(TRIPS / 2.0, real);
        Check.that(counter[0] == TRIPS && small == -3 && single == 1.5f && text.equals("text") && unset == null);
    }

    /** Entering at the inner loop makes the outer one irreducible. */
    static long nested() {
        long sum = 0;
        for (int outer = 0; outer < 3; outer++) {
            for (int middle = 0; middle < 2; middle++) {
                for (int i = 0; i < TRIPS; i++) sum += i;
            }
            sum += outer;
        }
        for (long i = TRIPS; i > 0; i--) sum--;
        return sum;
    }

    synchronized long holdingMonitors(Object lock) {
        long sum = 0;
        synchronized (lock) {
            for (int i = 0; i < TRIPS; i++) sum += i;
            Check.that(Thread.holdsLock(lock) && Thread.holdsLock(this));
        }
        Check.that(!Thread.holdsLock(lock));
        return sum;
    }

    static long endedByException(int[] array) {
        long sum = 0;
        try {
            for (int i = 0; ; i++) sum += array[i] + i;
        } catch (ArrayIndexOutOfBoundsException expected) {
            return sum;
        }
    }

    static synchronized void leftByException() {
        for (int i = TRIPS; ; i--) Check.opaque(1 / i);
    }

    /** The first two operands stay on the stack while the loop runs. */
    static double withOperands(long first, String second) {
        return combine(first, second, switch (Check.opaque(0)) {
            default -> {
                long sum = 0;
                for (int i = 0; i < TRIPS; i++) sum += i;
                yield sum;
            }
        });
    }

    static double combine(long first, String second, long third) {
        return first + second.length() + third;
    }

    /** Each phase reaches code that was cold when the loop was last compiled. */
    static long phases() {
        long total = 0;
        for (int i = 0; i < TRIPS * 4; i++) {
            switch (i / TRIPS) {
                case 0 -> total += 1;
                case 1 -> total += 2;
                case 2 -> total += "abc".length();
                default -> total += new int[4].length;
            }
        }
        return total;
    }

    public static void main(String[] args) {
        locals((byte) -3, 1.5f, new String("text"));
        Check.equal(6 * SUM + 3 - TRIPS, nested());
        OnStackReplacement receiver = new OnStackReplacement();
        Check.equal(SUM, receiver.holdingMonitors(new Object()));
        Check.that(!Thread.holdsLock(receiver));
        Check.equal(SUM, endedByException(new int[TRIPS]));
        Check.fails(ArithmeticException.class, OnStackReplacement::leftByException);
        Check.that(!Thread.holdsLock(OnStackReplacement.class));
        Check.equal(SUM + 7.0, withOperands(5, "ab"));
        Check.equal(10L * TRIPS, phases());
        Check.done();
    }
}
