import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;

/** Uses each kind of class that the JDK generates, and prints what they do and what they look like. */
public class GeneratedReport {
    interface Marker {}

    interface Generic<T> {
        T apply(T value);
    }

    interface Textual {
        String apply(String value);
    }

    interface Bridged extends Generic<String>, Textual {}

    interface Service {
        int count(String name, long[] numbers) throws IOException;
    }

    record Apple(int seeds) {}

    record Pear(String name) {}

    public static void main(String[] args) throws Throwable {
        lambdas(args.length, 1L << 40, 0.5f, 0.25, (byte) -1, 'x', true, "text");
        handles(new Apple(3), Apple.class, "seeds");
        handles(new Pear("anjou"), Pear.class, "name");
        MethodHandle fma = MethodHandles.lookup().findStatic(Math.class, "fma",
                MethodType.methodType(float.class, float.class, float.class, float.class));
        System.out.println((float) MethodHandles.insertArguments(fma, 0, 2f, 3f, 4f).invokeExact());
        for (Object value : List.of(new Apple(1), new Pear("bosc"), "word", 7)) {
            System.out.println(switch (value) {
                case Apple apple -> "apple " + apple.seeds() + ' ' + 1.5f * apple.seeds();
                case Pear pear -> "pear " + pear + " " + pear.equals(value);
                case String text -> switch (text) {
                    case "word" -> "the word";
                    case String other -> other;
                };
                default -> "other " + value + args.length;
            });
        }
        var service = (Service) Proxy.newProxyInstance(Service.class.getClassLoader(),
                new Class<?>[] {Service.class, Marker.class}, (proxy, method, arguments) -> {
                    throw arguments[0] == null ? new IOException(method.getName()) : new Exception("undeclared");
                });
        for (String name : new String[] {null, "name"}) {
            try {
                service.count(name, null);
            } catch (IOException | RuntimeException thrown) {
                System.out.println(thrown);
            }
        }
    }

    static void lambdas(int i, long l, float f, double d, byte b, char c, boolean z, String s) throws Exception {
        Supplier<String> many = () -> Arrays.asList(i, l, f, d, b, c, z, s).toString();
        IntFunction<int[]> array = int[]::new;
        Function<Integer, Long> widening = Long::valueOf;
        Bridged bridged = value -> value + s;
        Supplier<String> serializable = (Supplier<String> & Serializable & Marker) () -> s + i;
        Supplier<String> trace = () -> Arrays.toString(new Throwable().getStackTrace());
        for (Object lambda : List.of(many, array, widening, bridged, serializable)) {
            Class<?> type = lambda.getClass();
            System.out.println(List.of(type.getName().replaceAll("/0x.*", ""), type.isHidden(), type.getNestHost(),
                    List.of(type.getInterfaces()), type.getDeclaredFields().length, type.getDeclaredMethods().length,
                    type.getProtectionDomain() == GeneratedReport.class.getProtectionDomain()));
        }
        Generic<String> generic = bridged;
        System.out.println(List.of(many.get(), array.apply(2).length, widening.apply(3), generic.apply("a"), trace.get()));
        System.out.println(constant() == constant());

        var bytes = new ByteArrayOutputStream();
        try (var output = new ObjectOutputStream(bytes)) {
            output.writeObject(serializable);
        }
        try (var input = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray()))) {
            System.out.println(((Supplier<?>) input.readObject()).get());
        }
    }

    static Runnable constant() {
        return () -> {};
    }

    /** Forms of one shape, over different classes, must each use their own. */
    static void handles(Object fruit, Class<?> type, String property) throws Throwable {
        MethodHandle getter = MethodHandles.lookup().unreflect(type.getDeclaredMethod(property))
                .asType(MethodType.methodType(Object.class, Object.class));
        MethodHandle guarded = MethodHandles.catchException(getter, ClassCastException.class, MethodHandles
                .dropArguments(MethodHandles.constant(Object.class, "no " + property), 0, ClassCastException.class));
        Object last = null;
        // Enough calls for the JDK to give the handle a form of its own.
        for (int i = 0; i < 300; i++) {
            last = (Object) guarded.invokeExact(fruit);
        }
        System.out.println(last + ", " + (Object) guarded.invokeExact((Object) "stone"));
    }
}
