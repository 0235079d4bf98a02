package elsewhere;

/** Package-private methods for {@code Dispatch} to try to override from another package. */
public class Home {
    int secret() {
        return 1;
    }

    public int callSecret() {
        return secret();
    }

    /** Widens the method, so that it can be overridden from anywhere. */
    public static class Widened extends Home {
        @Override
        public int secret() {
            return 2;
        }
    }
}
