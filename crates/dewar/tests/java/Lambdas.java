import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.DoubleSupplier;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Lambdas, method references and streams. */
public class Lambdas {
    private final int base = Check.opaque(100);

    DoubleSupplier capture(byte small, long wide, double real, String text) {
        return () -> base + small + wide + real + text.length();
    }

    static Runnable stateless() {
        return () -> {};
    }

    static void references() {
        Function<String, Integer> unbound = String::length, parse = Integer::parseInt;
        Supplier<String> bound = "text"::toUpperCase;
        Supplier<List<String>> constructor = ArrayList::new;
        IntFunction<long[]> array = long[]::new;
        Check.equal(3, unbound.andThen(length -> length + parse.apply("-1")).apply(bound.get()).intValue());
        Check.that(constructor.get().isEmpty() && array.apply(3).length == 3);
    }

    @SuppressWarnings("unchecked")
    static <T> T serializedCopy(T object) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream output = new ObjectOutputStream(bytes)) {
            output.writeObject(object);
        }
        return (T) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
    }

    public static void main(String[] args) throws Exception {
        Lambdas owner = new Lambdas();
        for (int round = 0; round < Check.HOT; round++) {
            Check.equal(101.5 + round, owner.capture((byte) -1, round, 0.5, "ab").getAsDouble());
            references();
        }
        Check.that(stateless() == stateless() && stateless().getClass().isHidden());

        int count = Check.HOT / 10 * 10;
        Map<Integer, Long> lastDigits = IntStream.range(0, count).boxed().sorted(Comparator.reverseOrder())
            .collect(Collectors.groupingBy(number -> number % 10, Collectors.counting()));
        Check.equal(count / 10, (long) lastDigits.get(7));

        List<String> captured = new ArrayList<>(List.of("kept"));
        Check.equal("kept", serializedCopy((Supplier<String> & Serializable) captured::getFirst).get());
        Check.done();
    }
}
