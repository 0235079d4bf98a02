/** What each generated program extends. */
public abstract class Program {
    private static final int TWISTED_ROUNDS = 24;
    /** A stack trace is slow to read. */
    private static final int MAX_TRACES = 6;

    private final Inputs inputs;
    private final int warmRounds;
    private int traces;
    private long digest;

    /** {@code used} has a bit for each kind of array or collection that the program uses. */
    protected Program(long seed, int warmRounds, int used) {
        inputs = new Inputs(seed, used);
        this.warmRounds = warmRounds;
    }

    public abstract long run(Inputs inputs);

    /** A receiver of the program's own classes. That of kind 3 is loaded late. */
    public Object make(int kind) {
        return null;
    }

    /** Twice warms the program up and then surprises it: the second time, its code has learnt from the first. */
    private long digestOfAllRounds() {
        for (int phase = 0; phase < 4; phase++) {
            boolean isTwisted = phase % 2 == 1;
            for (int round = 0; round < (isTwisted ? TWISTED_ROUNDS : warmRounds); round++) {
                inputs.prepare(phase * 1000 + round, isTwisted, this);
                long outcome = outcome(isTwisted), heap = inputs.digest();
                digest = (digest * 31 + outcome) * 31 + heap;
                if (Main.PRINTS_ROUNDS) System.out.printf("%d.%d %x %x %s%n", phase, round, outcome, heap, inputs);
            }
        }
        return digest;
    }

    private long outcome(boolean isTwisted) {
        try {
            return run(inputs);
        } catch (RuntimeException thrown) {
            if (Main.PRINTS_ROUNDS) thrown.printStackTrace(System.out);
            long outcome = Kit.describe(thrown);
            if (isTwisted && traces++ < MAX_TRACES) {
                for (StackTraceElement frame : thrown.getStackTrace()) {
                    if (frame.getClassName().startsWith("Fuzzed")) outcome = outcome * 31 + frame.getLineNumber();
                }
            }
            return outcome;
        }
    }

    /** Prints a digest of all that each named program does. With {@code -Drounds=true}, it also lists the rounds. */
    static final class Main {
        static final boolean PRINTS_ROUNDS = Boolean.getBoolean("rounds");

        public static void main(String[] names) throws ReflectiveOperationException {
            for (String name : names) {
                Program program = (Program) Class.forName(name).getConstructor().newInstance();
                System.out.println("= ".concat(Long.toHexString(program.digestOfAllRounds())));
            }
        }
    }
}
