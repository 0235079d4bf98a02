import java.util.function.IntPredicate;

/** Has lines and branches that run often, once and never. */
public class Covered {
    interface Shape {
        default String name() {
            return "shape";
        }
    }

    static int classify(int number) {
        switch (number % 3) {
            case 0:
                return number > 50_000 ? 1 : 0;
            case 5:
                return 2;
            default:
                return 100 / (number - 70_000 | 1);
        }
    }

    public static void main(String[] arguments) {
        IntPredicate isOdd = number -> number % 2 != 0;
        int sum = 0;
        for (int i = 0; i < 100_000; i++) {
            if (isOdd.test(i) && i >= 0) sum += classify(i);
        }
        try {
            System.out.println(arguments[sum]);
            System.out.println("never");
        } catch (ArrayIndexOutOfBoundsException expected) {
            System.out.println(new Shape() {}.name());
        }
    }
}
