/** The sum of yarrow's page: a loop whose arithmetic folds away. */
public class SumTest {
    public static int sum(int base) {
        int total = base;
        for (int i = 0; i < 10; i++) total += i * 1 / 1;
        return total;
    }

    public static void main(String[] args) {
        long all = 0;
        for (int i = 0; i < 999_998; i++) all += sum(i);
        System.out.println(all);
    }
}
