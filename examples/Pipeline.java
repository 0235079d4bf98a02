/** Three small methods for looking inside the optimizer. docs/inspecting.md follows them through it. */
public final class Pipeline {
    /** The multiplication and the division fold away. */
    static int sum(int base) {
        int total = base;
        for (int i = 0; i < 10; i++) {
            total += i * 1 / 1;
        }
        return total;
    }

    /** Nested conditions, dead values, two loops, a continue, a break, and a switch that falls through. */
    @SuppressWarnings("fallthrough")
    static int tangle(int size) {
        int score = 12;
        if (size >= 100) {
            if (size >= 200) {
                if (size >= 400) {
                    score += score ^ 32;
                    double unused = score + 1;
                }
            }
        }
        for (int step = score; step >= 0; step--) {
            if (step % 2 == 0) {
                continue;
            }
            if (step + score >= 100) {
                score -= 100;
                continue;
            }
            for (int probe = step; probe < step + 10; probe++) {
                score += probe;
                switch (probe) {
                    case 13:
                        score += 32;
                        break;
                    case 14:
                        score += 23;
                    case 54:
                        score += 3233;
                        break;
                    default:
                        score = 44;
                }
            }
            break;
        }
        return score;
    }

    /** Copies ragged rows into a rectangle. The outermost loop never gets to its second round. */
    static int[][] pad(int[][] rows) {
        for (int round = 0; round < 100_000; round++) {
            int width = 0;
            for (int i = 0; i < rows.length; i++) {
                width = width < rows[i].length ? rows[i].length : width;
            }
            int[][] padded = new int[rows.length][width];
            for (int i = 0; i < rows.length; i++) {
                for (int j = 0; j < rows[i].length; j++) {
                    padded[i][j] = rows[i][j];
                }
            }
            return padded;
        }
        return null;
    }

    public static void main(String[] arguments) {
        int[][] rows = {{1}, {2, 3, 4}, {5, 6}};
        long checksum = 0;
        for (int i = 0; i < 100_000; i++) {
            checksum += sum(i) + tangle(i % 500) + pad(rows)[1][2];
        }
        System.out.println(checksum);
    }
}
