/** The messages of the exceptions that the VM itself throws, which programs print and tests compare. */
public class ErrorMessages {
    static void expect(Class<? extends Throwable> type, String message, Check.Action action) {
        Check.equal(message, Check.fails(type, action).getMessage());
    }

    public static void main(String[] args) {
        int[] ints = new int[2];
        Object[] strings = new String[1];
        Object text = "text";
        int zero = Check.opaque(0);
        expect(ArithmeticException.class, "/ by zero", () -> Check.opaque(1 % zero));
        expect(ArrayIndexOutOfBoundsException.class, "Index -1 out of bounds for length 2", () -> ints[zero - 1]++);
        expect(NegativeArraySizeException.class, "-3", () -> new int[zero - 3].clone());
        expect(ArrayStoreException.class, "java.lang.Integer", () -> strings[0] = 1);
        expect(ClassCastException.class,
            "class java.lang.String cannot be cast to class java.lang.Integer"
                + " (java.lang.String and java.lang.Integer are in module java.base of loader 'bootstrap')",
            () -> ((Integer) text).hashCode());
        expect(ClassCastException.class,
            "class java.lang.String cannot be cast to class ErrorMessages (java.lang.String is in module java.base"
                + " of loader 'bootstrap'; ErrorMessages is in unnamed module of loader 'app')",
            () -> ((ErrorMessages) text).hashCode());
        expect(ArrayIndexOutOfBoundsException.class, "arraycopy: last source index 3 out of bounds for int[2]",
            () -> System.arraycopy(ints, 1, ints, 0, 2));
        expect(IllegalMonitorStateException.class, "current thread is not owner", text::notify);
        expect(CloneNotSupportedException.class, "ErrorMessages", () -> new ErrorMessages().clone());
        expect(ClassNotFoundException.class, "no.Such", () -> Class.forName("no.Such"));
        Thread.currentThread().interrupt();
        expect(InterruptedException.class, "sleep interrupted", () -> Thread.sleep(1));
        Check.done();
    }
}
