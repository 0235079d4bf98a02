import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Proxy;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.IntSupplier;
import java.util.function.IntUnaryOperator;

/** Classes for loaders that come and go. {@link Host} defines them anew, and {@link #apply} does what it is asked. */
@SuppressWarnings("overloads")
public class Plugin extends Unloading.Base implements Function<String, Object>, IntUnaryOperator {
    /** Defines {@code Plugin} and its nested classes, and leaves the rest to its parent. */
    public static final class Host extends ClassLoader {
        private static final Map<String, byte[]> BYTES = new ConcurrentHashMap<>();

        public Host() {
            super(Host.class.getClassLoader());
        }

        public static byte[] bytesOf(String name) {
            return BYTES.computeIfAbsent(name, _ -> {
                try (InputStream in = ClassLoader.getSystemResourceAsStream(name + ".class")) {
                    return in.readAllBytes();
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
            });
        }

        @Override
        protected synchronized Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (name.equals("Plugin$Absent")) throw new ClassNotFoundException(name);
            if (!name.startsWith("Plugin") || name.equals("Plugin$Host")) return super.loadClass(name, resolve);
            Class<?> known = findLoadedClass(name);
            return known != null ? known : defineClass(name, bytesOf(name), 0, bytesOf(name).length);
        }

        @SuppressWarnings("unchecked")
        public Function<String, Object> plugin() {
            try {
                return (Function<String, Object>) loadClass("Plugin").getConstructor().newInstance();
            } catch (ReflectiveOperationException e) {
                throw new AssertionError(e);
            }
        }
    }

    public interface Service {
        int serve(int value);
    }

    record Key(int number, String name) {}

    enum Colour { RED, GREEN }

    static class Absent {}

    static class Broken {
        static final int VALUE = Integer.parseInt("none");
    }

    static class Failure extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    /** Fit to be a hidden class. */
    public static class Lone implements IntSupplier {
        static final int[] STATE = {41};

        public Lone() {}

        @Override
        public int getAsInt() {
            return STATE[0] + 1;
        }
    }

    public static class Finalizable {
        @Override
        @SuppressWarnings("removal")
        protected void finalize() {
            System.setProperty("finalized", STATE.toString());
        }
    }

    private static final StringBuilder STATE = new StringBuilder("state");
    private static final MethodHandle TWICE = findTwice();
    private static int step = 1;

    public Plugin() {}

    private static MethodHandle findTwice() {
        try {
            return MethodHandles.lookup().findStatic(Plugin.class, "twice", MethodType.methodType(int.class, int.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    public static int twice(int value) {
        return 2 * value;
    }

    /** Returns what the static field holds once the action has run. */
    public static String around(Runnable action) {
        action.run();
        return STATE.toString();
    }

    private static native int answer();

    @Override
    public int applyAsInt(int value) {
        return value + step;
    }

    @Override
    public int weight() {
        return 7;
    }

    @Override
    public Object apply(String request) {
        try {
            return switch (request) {
                case "array" -> new Plugin[1][1];
                case "lambda" -> (IntUnaryOperator) value -> value + request.length();
                case "proxy" -> proxy();
                case "handle" -> TWICE;
                case "exception" -> new IllegalStateException();
                case "finalizable" -> new Finalizable();
                case "failures" -> fail();
                case "native" -> loadLibrary();
                default -> work(Integer.parseInt(request));
            };
        } catch (Throwable thrown) {
            throw new AssertionError(thrown);
        }
    }

    private static Service proxy() {
        return (Service) Proxy.newProxyInstance(Plugin.class.getClassLoader(), new Class<?>[] {Service.class},
            (_, _, arguments) -> (Integer) arguments[0] + step);
    }

    @SuppressWarnings("restricted")
    private static int loadLibrary() {
        System.load(System.getProperty("library"));
        return answer();
    }

    /** A class remembers these errors, and their stack traces name it. */
    private static Object fail() {
        Check.fails(ExceptionInInitializerError.class, () -> Check.equal(0, Broken.VALUE));
        for (int again = 0; again < 2; again++) {
            Check.fails(NoClassDefFoundError.class, () -> Check.equal(0, Broken.VALUE));
            Check.fails(NoClassDefFoundError.class, () -> new Absent().toString());
        }
        return null;
    }

    /** Runs its own code and the JDK's on its own classes. The last rounds take new paths. */
    private Object work(int rounds) throws Throwable {
        Map<Key, Colour> map = new HashMap<>();
        Service service = proxy();
        IntUnaryOperator lambda = value -> value + rounds;
        for (int round = 0; round < rounds; round++) {
            map.put(new Key(round & 15, "key"), Colour.values()[round & 1]);
            Check.equal(2 * round + 1, applyAsInt((int) TWICE.invokeExact(round)));
            Check.equal(round + rounds + 1, service.serve(lambda.applyAsInt(round)));
            try {
                if (round > rounds - 3) throw new Failure();
            } catch (Failure failure) {
                Check.equal("work", failure.getStackTrace()[0].getMethodName());
            }
        }
        Check.equal(8, (int) Plugin.class.getMethod("twice", int.class).invoke(null, 4));
        return switch (map.get(new Key(1, "key"))) {
            case Colour colour when colour == Colour.GREEN -> colour + " " + map.size() + " " + new Key(1, "key");
            case Colour colour -> colour;
        };
    }
}
