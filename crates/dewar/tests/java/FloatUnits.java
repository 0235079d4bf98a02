import java.lang.management.ManagementFactory;
import java.util.function.DoubleUnaryOperator;

/** Which unit floating point runs on, and the x87 control word on both sides of JNI. */
public class FloatUnits {
    static final int C_DEFAULT = 0x037F, SINGLE_ROUNDING_DOWN = 0x047F;
    static final double[] OPERANDS = {1, 0x1p-53 + 0x1p-100, 2.5};

    static native int controlWord();
    static native void setControlWord(int word);
    /** Calls back with this control word, and returns the one that C has afterwards. */
    static native int callBackWith(int word, Runnable action);
    /** The x87 unit's exception flags since the last call. */
    static native int takeFlags();

    /** Each raises a flag for a third: for an inexact result, a subnormal operand or an invalid operation. */
    static final DoubleUnaryOperator[] OPERATIONS = {
        x -> x + 1e10, x -> x - 1e10, x -> x * x, x -> x / 1e10, x -> x % 0.0, x -> (float) x, x -> (int) x,
        x -> (long) x, x -> (double) Double.doubleToRawLongBits(x), x -> (float) (int) Double.doubleToRawLongBits(x),
        x -> subnormal(x) < x ? 1 : 0, x -> subnormal(x) == x ? 1 : 0, x -> narrow(x) * narrow(x),
        x -> narrow(x) % 0f, x -> (int) narrow(x),
    };

    static double subnormal(double value) {
        return Double.longBitsToDouble(Double.doubleToRawLongBits(value) >>> 12);
    }

    static float narrow(double value) {
        return Float.intBitsToFloat((int) Double.doubleToRawLongBits(value));
    }

    /** Right only with 53 bits and rounding to nearest. */
    static void hasJavaRounding() {
        Check.equal(1 + 0x1p-52, OPERANDS[0] + OPERANDS[1]);
    }

    static void crossings(int[] numbers) {
        hasJavaRounding();
        Check.equal(C_DEFAULT, controlWord());
        hasJavaRounding();
        Check.equal(2, (int) OPERANDS[2]);
        hasJavaRounding();
        System.arraycopy(numbers, 0, numbers, 1, numbers.length - 1);
        hasJavaRounding();
        Check.that(System.nanoTime() != Long.bitCount(new Object().hashCode()));
        hasJavaRounding();
        Check.equal(SINGLE_ROUNDING_DOWN, callBackWith(SINGLE_ROUNDING_DOWN, () -> {
            hasJavaRounding();
            Check.equal(SINGLE_ROUNDING_DOWN, controlWord());
        }));
        hasJavaRounding();
        Check.fails(ArithmeticException.class, () -> callBackWith(C_DEFAULT, () -> Check.opaque(1 / Check.opaque(0))));
        hasJavaRounding();
    }

    @SuppressWarnings("restricted")
    public static void main(String[] args) throws InterruptedException {
        System.load(System.getProperty("library"));
        boolean isX87 = ManagementFactory.getRuntimeMXBean().getInputArguments().contains("-XX:FloatUnit=x87");
        // HotSpot itself takes remainders on the x87 unit.
        boolean isDewar = System.getProperty("java.vm.name").contains("Dewar");
        for (int round = 0; round < Check.HOT; round++) {
            crossings(new int[100]);
            for (DoubleUnaryOperator operation : OPERATIONS) {
                takeFlags();
                OPERANDS[2] = operation.applyAsDouble(1.0 / 3);
                Check.that((takeFlags() != 0) == isX87 || !isDewar);
            }
            OPERANDS[2] = 2.5;
        }

        Thread thread = new Thread(() -> crossings(new int[100]));
        thread.start();
        thread.join();
        Check.that(Natives.runOnNativeThread(() -> crossings(new int[100])));

        setControlWord(SINGLE_ROUNDING_DOWN);
        hasJavaRounding();
        Check.equal(SINGLE_ROUNDING_DOWN, controlWord());
        setControlWord(C_DEFAULT);
        Check.done();
    }
}
