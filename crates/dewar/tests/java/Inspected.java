/** Methods for the compilers' logs and listings to show. The suite gives some of its names odd characters. */
public class Inspected {
    interface Shape {
        int sides();
    }

    record Square() implements Shape {
        public int sides() {
            return 4;
        }
    }

    record Triangle() implements Shape {
        public int sides() {
            return 3;
        }
    }

    static int counter;
    static int FIELD_TO_RENAME_FOR_THE_TEST;

    static int sum(int base) {
        int total = base;
        for (int i = 0; i < 10; i++) {
            total += i * 1 / 1; // The sum's own line.
        }
        return total;
    }

    static long sum(long base) {
        return base + 45;
    }

    static int twice(int value) {
        return value + value;
    }

    static int rare(int value) {
        return Integer.rotateLeft(value * 31 + 7, 3) ^ value * value - value / 3 + value % 5;
    }

    static int caller(int value) {
        int result = twice(value) + Math.abs(value);
        return value % 200 == 0 ? result + rare(value) : result;
    }

    static int sides(Shape shape) {
        return shape.sides();
    }

    static int element(int[] array, int index) {
        return array[index];
    }

    static int outer(int[] array, int index) {
        return element(array, index) + 1;
    }

    static void mayThrow(int value) {
        if (value % 4 == 0) {
            throw new IllegalStateException();
        }
    }

    static Object guarded(Object kept, int value) {
        try {
            mayThrow(value);
        } catch (IllegalStateException expected) {
            counter++;
        }
        return kept;
    }

    static String METHOD_TO_RENAME_FOR_THE_TEST(int value) {
        FIELD_TO_RENAME_FOR_THE_TEST += value;
        return "</script><b id=\"x\">&amp;\\N"; // </code><b id="y">
    }

    static int once() {
        return 1;
    }

    public static void main(String[] arguments) {
        int[] array = {1, 2, 3};
        Shape square = new Square();
        long total = once();
        for (int i = 0; i < 10_000; i++) {
            total += sum(i) + sum((long) i) + caller(i) + sides(square) + outer(array, i % 3);
            total += METHOD_TO_RENAME_FOR_THE_TEST(i).length() + guarded("kept", i).hashCode();
        }
        total += sides(new Triangle());
        try {
            outer(array, 3);
        } catch (ArrayIndexOutOfBoundsException expected) {
            total++;
        }
        System.out.println("total " + total);
    }
}
