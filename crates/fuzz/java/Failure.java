/** What programs throw. It has no stack trace, and so is cheap. */
public final class Failure extends RuntimeException {
    private static final long serialVersionUID = 1;

    final int code;

    public Failure(int code) {
        super(null, null, false, false);
        this.code = code;
    }
}
