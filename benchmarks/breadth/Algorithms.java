import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;

/** Sorting, collections and arithmetic. The size counts elements. */
final class Algorithms {
    static Callable<Long> sortNumbers(int size) {
        int[] ints = new Random(1).ints(size).toArray();
        double[] doubles = new Random(2).doubles(size).toArray();
        return () -> {
            int[] sortedInts = ints.clone();
            double[] sortedDoubles = doubles.clone();
            Arrays.sort(sortedInts);
            Arrays.sort(sortedDoubles);
            return (long) Arrays.hashCode(sortedInts) + Arrays.hashCode(sortedDoubles);
        };
    }

    static Callable<Long> sortObjects(int size) {
        List<String> words = List.of(Breadth.words(size));
        return () -> {
            List<String> sorted = new ArrayList<>(words);
            sorted.sort(Comparator.comparingInt(String::length).thenComparing(Comparator.naturalOrder()));
            return (long) sorted.hashCode();
        };
    }

    static Callable<Long> maps(int size) {
        String[] words = Breadth.words(size);
        return () -> {
            Map<String, Integer> counts = new HashMap<>();
            Map<Integer, String> numbered = new HashMap<>();
            TreeMap<Long, String> sorted = new TreeMap<>();
            for (int i = 0; i < size; i++) {
                counts.merge(words[i], 1, Integer::sum);
                numbered.put(i * 7, words[i]);
                sorted.put(i * 2654435761L % size, words[i]);
            }
            return (long) counts.hashCode() + numbered.hashCode() + sorted.hashCode();
        };
    }

    static Callable<Long> queues(int size) {
        return () -> {
            PriorityQueue<Integer> heap = new PriorityQueue<>();
            ArrayDeque<Integer> deque = new ArrayDeque<>();
            for (int i = 0; i < size; i++) {
                heap.add(i * 40503 & 0xffff);
                deque.addLast(i);
            }
            long sum = 0;
            while (!heap.isEmpty()) {
                sum = Loop.mix(sum, heap.poll() + deque.pollFirst());
            }
            return sum;
        };
    }

    static Callable<Long> streams(int size) {
        List<String> words = List.of(Breadth.words(size));
        return () -> {
            long sum = words.stream().collect(Collectors.groupingBy(String::length, Collectors.counting())).hashCode();
            for (int i = 0; i + 4 <= size; i += 4) {
                Optional<String> found = words.subList(i, i + 4).stream().filter(word -> word.length() > 5).findFirst();
                sum += found.map(String::length).orElse(0);
            }
            return sum;
        };
    }

    static Callable<Long> sieve(int size) {
        return () -> {
            BitSet composite = new BitSet();
            boolean[] flags = new boolean[size];
            for (int prime = 2; prime < size; prime = composite.nextClearBit(prime + 1)) {
                for (long multiple = (long) prime * prime; multiple < size; multiple += prime) {
                    composite.set((int) multiple);
                    flags[(int) multiple] = true;
                }
            }
            return (long) composite.cardinality() + Arrays.hashCode(flags);
        };
    }

    static Callable<Long> editDistance(int size) {
        String left = new String(Breadth.text(size));
        String right = new StringBuilder(left).reverse().substring(0, 200);
        return () -> {
            int[][] table = new int[left.length() + 1][right.length() + 1];
            for (int i = 0; i <= left.length(); i++) {
                for (int j = 0; j <= right.length(); j++) {
                    table[i][j] = i == 0 || j == 0 ? i + j : Math.min(Math.min(table[i - 1][j], table[i][j - 1]) + 1,
                            table[i - 1][j - 1] + (left.charAt(i - 1) == right.charAt(j - 1) ? 0 : 1));
                }
            }
            return (long) table[left.length()][right.length()];
        };
    }

    static Callable<Long> mathFunctions(int size) {
        return () -> {
            double sum = 0;
            for (int i = 1; i <= size; i++) {
                double x = i * 1e-4;
                sum += Math.sin(x) + Math.cos(x) + Math.log(x) + Math.exp(-x) + Math.pow(x, 0.7) + Math.atan2(x, 2) + Math.floor(x);
            }
            // The last bits of these functions may differ between VMs.
            return Math.round(sum);
        };
    }
}
