import java.util.Random;
import java.util.concurrent.Callable;

/** {@code Breadth Class.method size}: loops on the work that this static method sets up for that size. */
final class Breadth {
    interface Task {
        long run(int index) throws Exception;
    }

    public static void main(String[] args) throws Exception {
        String[] name = args[0].split("\\.");
        Object work = Class.forName(name[0]).getDeclaredMethod(name[1], int.class).invoke(null, Integer.parseInt(args[1]));
        Loop.run(() -> (Long) ((Callable<?>) work).call());
        System.exit(0);
    }

    /** Runs the task once on each of so many new threads, and adds up the results. */
    static long inThreads(Thread.Builder builder, int count, Task task) throws InterruptedException {
        long[] results = new long[count];
        Thread[] threads = new Thread[count];
        for (int i = 0; i < count; i++) {
            int index = i;
            threads[i] = builder.start(() -> {
                try {
                    results[index] = task.run(index);
                } catch (Exception e) {
                    e.printStackTrace();
                    System.exit(1);
                }
            });
        }
        long sum = 0;
        for (int i = 0; i < count; i++) {
            threads[i].join();
            sum += results[i];
        }
        return sum;
    }

    /** Words of two to nine letters, from a vocabulary of a thousand. */
    static String[] words(int count) {
        Random random = new Random(7);
        String[] vocabulary = new String[1000];
        for (int i = 0; i < vocabulary.length; i++) {
            int[] letters = random.ints(2 + random.nextInt(8), 'a', 'z' + 1).toArray();
            vocabulary[i] = new String(letters, 0, letters.length);
        }
        return random.ints(count, 0, vocabulary.length).mapToObj(i -> new String(vocabulary[i])).toArray(String[]::new);
    }

    /** Bytes that compress about as well as prose. */
    static byte[] text(int length) {
        return String.join(" ", words(length / 3)).substring(0, length).getBytes();
    }
}
