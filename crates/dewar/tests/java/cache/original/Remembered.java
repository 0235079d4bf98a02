import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.Date;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.function.IntUnaryOperator;

/** Prints results of hot code, each of which depends on something that a later run may find changed. */
public class Remembered {
    static final int FROM_PROPERTY = Integer.getInteger("step", 1);
    static final String FROM_ENVIRONMENT = System.getenv().getOrDefault("WORD", "one");
    static final long FROM_CLOCK = System.nanoTime();
    static final int FROM_CHANCE = new Random().nextInt();

    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            try (var loader = new URLClassLoader(new URL[] {Path.of(args[0]).toUri().toURL()}, null)) {
                loader.loadClass("Remembered").getMethod("main", String[].class).invoke(null, (Object) new String[0]);
            }
            return;
        }
        hot("callee", i -> Rate.of(i));
        hot("layout", i -> new Derived(i).total());
        hot("default method", i -> new Worker().pay());
        hot("initializer", i -> i == 0 ? 0 : Lazy.get());
        hot("access", i -> new Account().balance);
        hot("verification", i -> Kennel.adopt().legs());
        Shape shape = (Shape) Class.forName(System.getProperty("shape", "Square")).getConstructor().newInstance();
        hot("subclass", i -> shape.corners());
        hot("property", i -> i * FROM_PROPERTY);
        hot("environment", i -> FROM_ENVIRONMENT.length());
        long clock = Remembered.class.getDeclaredField("FROM_CLOCK").getLong(null);
        int chance = Remembered.class.getDeclaredField("FROM_CHANCE").getInt(null);
        hot("clock and chance", i -> FROM_CLOCK == clock && FROM_CHANCE == chance ? 1 : 0);
        hot("assertions", i -> {
            assert i < 40_000;
            return 1;
        });
        once("folder", () -> Path.of("").toAbsolutePath().getFileName());
        once("locale", () -> "title".toUpperCase());
        once("zone", () -> new Date(0));
        once("small heap", () -> Runtime.getRuntime().maxMemory() < 40 << 20);
        once("encoding", () -> System.getProperty("native.encoding"));
    }

    static void hot(String name, IntUnaryOperator step) throws Exception {
        once(name, () -> {
            long sum = 0;
            for (int i = 0; i < 50_000; i++) sum += step.applyAsInt(i);
            return sum;
        });
    }

    static void once(String name, Callable<Object> result) throws Exception {
        try {
            System.out.println(name + ": " + result.call());
        } catch (Error error) {
            System.out.println(name + ": " + error.getClass());
        }
    }
}
