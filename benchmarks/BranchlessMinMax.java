import java.util.SplittableRandom;
import java.util.function.IntSupplier;

/** Times four patterns of minima and maxima. Run it with and without {@code -XX:-UseConditionalMoves}. */
public class BranchlessMinMax {
    static final int OPERATIONS = 2_000_000, RUNS = 200, BOUND = 1 << 20;
    static final int[] FIRST = random(1), SECOND = random(2);

    static int[] random(long seed) {
        return new SplittableRandom(seed).ints(OPERATIONS, 0, BOUND).toArray();
    }

    /** Each step waits for the last, which keeps the loops from being vectorized. */
    static int mix(int checksum, int value) {
        return Integer.rotateLeft(checksum, 1) ^ value;
    }

    static int randomMinimum() {
        int checksum = 0;
        for (int i = 0; i < OPERATIONS; i++) checksum = mix(checksum, Math.min(FIRST[i], SECOND[i]));
        return checksum;
    }

    static int randomMaximum() {
        int checksum = 0;
        for (int i = 0; i < OPERATIONS; i++) checksum = mix(checksum, Math.max(FIRST[i], SECOND[i]));
        return checksum;
    }

    static int randomNearlyAlwaysWins() {
        int checksum = 0;
        for (int i = 0; i < OPERATIONS; i++) checksum = mix(checksum, Math.min(FIRST[i], BOUND - 100));
        return checksum;
    }

    static int constantNearlyAlwaysWins() {
        int checksum = 0;
        for (int i = 0; i < OPERATIONS; i++) checksum = mix(checksum, Math.min(100, FIRST[i]));
        return checksum;
    }

    static void time(String name, IntSupplier pattern) {
        long best = Long.MAX_VALUE;
        int checksum = 0;
        for (int run = 0; run < RUNS; run++) {
            long start = System.nanoTime();
            checksum = pattern.getAsInt();
            best = Math.min(best, System.nanoTime() - start);
        }
        System.out.printf("%-12s %7.3f ms  checksum %08x%n", name, best / 1e6, checksum);
    }

    public static void main(String[] args) {
        time("rand-rand", BranchlessMinMax::randomMinimum);
        time("rand-randmax", BranchlessMinMax::randomMaximum);
        time("rand-const", BranchlessMinMax::randomNearlyAlwaysWins);
        time("const-rand", BranchlessMinMax::constantNearlyAlwaysWins);
    }
}
