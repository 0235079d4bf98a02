/** Counts the ways to place n queens on an n by n board so that none attacks another. */
public class Queens {
    /** The arguments are bit sets: all the columns, and those attacked from above and along each diagonal. */
    static long solutions(int board, int columns, int left, int right) {
        if (columns == board) return 1;
        long count = 0;
        for (int free = board & ~(columns | left | right); free != 0; free &= free - 1) {
            int queen = Integer.lowestOneBit(free);
            count += solutions(board, columns | queen, (left | queen) << 1, (right | queen) >>> 1);
        }
        return count;
    }

    public static void main(String[] args) {
        int largest = args.length > 0 ? Integer.parseInt(args[0]) : 14;
        System.out.println("Running on " + System.getProperty("java.vm.name"));
        for (int n = 4; n <= largest; n++) {
            long start = System.nanoTime();
            long count = solutions((1 << n) - 1, 0, 0, 0);
            System.out.printf("%2d queens: %d solutions in %.1f ms%n", n, count, (System.nanoTime() - start) / 1e6);
        }
    }
}
