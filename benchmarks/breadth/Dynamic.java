import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.RandomAccess;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.function.IntUnaryOperator;
import java.util.function.LongSupplier;

/** Reflection, method handles, class definition, type tests and stack walks. */
final class Dynamic {
    public static final class Account implements IntUnaryOperator, Serializable {
        private static final long serialVersionUID = 1;
        int balance = 5;
        String owner = "nobody";

        @Override
        public int applyAsInt(int amount) {
            return balance + amount;
        }
    }

    sealed interface Shape {}

    record Circle(int radius) implements Shape {}

    record Box(int width, int height) implements Shape {}

    record Pair(Shape left, Shape right) implements Shape {}

    static Callable<Long> reflection(int calls) throws ReflectiveOperationException {
        Constructor<Account> constructor = Account.class.getConstructor();
        Method method = Account.class.getMethod("applyAsInt", int.class);
        Field field = Account.class.getDeclaredField("balance");
        return () -> {
            long sum = 0;
            for (int i = 0; i < calls; i++) {
                Account account = constructor.newInstance();
                field.setInt(account, i);
                sum += (Integer) method.invoke(account, i & 63) + (Integer) field.get(account);
            }
            return sum;
        };
    }

    static Callable<Long> introspection(int rounds) {
        Class<?>[] classes = {String.class, TreeMap.class, Account.class, Runnable.class, int[].class};
        return () -> {
            long sum = 0;
            for (int i = 0; i < rounds; i++) {
                Class<?> type = classes[i % classes.length];
                sum += type.getDeclaredFields().length + type.getInterfaces().length + type.getSimpleName().length();
                sum += type.getModifiers() + (type.getSuperclass() == null ? 1 : 0) + (type.isInterface() ? 2 : 0);
                sum += (Comparable.class.isAssignableFrom(type) ? 4 : 0) + (type.isInstance(classes) ? 8 : 0);
                sum += Class.forName(type.getName()) == type ? 16 : 0;
                sum += type.isAnnotationPresent(FunctionalInterface.class) ? 32 : 0;
            }
            return sum;
        };
    }

    static Callable<Long> reflectiveArrays(int calls) {
        Class<?>[] types = {String.class, Integer.class, Account.class};
        List<String> list = new ArrayList<>(List.of("a", "b", "c", "d", "e"));
        return () -> {
            long sum = 0;
            for (int i = 0; i < calls; i++) {
                sum += Array.getLength(Array.newInstance(types[i % types.length], i & 7));
                sum += list.toArray(new String[0]).length + list.toArray().length;
            }
            return sum;
        };
    }

    /** The handles are not constants, as in an interpreter or a serializer. */
    static Callable<Long> methodHandles(int calls) throws ReflectiveOperationException {
        MethodType type = MethodType.methodType(int.class, int.class);
        MethodHandle bound = MethodHandles.lookup().findVirtual(Account.class, "applyAsInt", type).bindTo(new Account());
        MethodHandle abs = MethodHandles.lookup().findStatic(Math.class, "abs", type);
        MethodHandle[] handles = {bound, abs, MethodHandles.filterReturnValue(bound, abs)};
        return () -> {
            long sum = 0;
            try {
                for (int i = 0; i < calls; i++) {
                    sum += (int) handles[i % 3].invokeExact(i) + (Long) (Object) (long) handles[i % 3].invoke(i & 63);
                }
            } catch (Throwable e) {
                throw new AssertionError(e);
            }
            return sum;
        };
    }

    static Callable<Long> proxies(int calls) {
        Account target = new Account();
        return () -> {
            long sum = 0;
            for (int made = 0; made < calls / 100; made++) {
                var proxy = (IntUnaryOperator) Proxy.newProxyInstance(Dynamic.class.getClassLoader(),
                        new Class<?>[] {IntUnaryOperator.class}, (self, method, args) -> method.invoke(target, args));
                for (int i = 0; i < 100; i++) {
                    sum += proxy.applyAsInt(i);
                }
            }
            return sum;
        };
    }

    static Callable<Long> defineClasses(int count) throws Exception {
        byte[] bytes;
        try (InputStream stream = Dynamic.class.getResourceAsStream("Dynamic$Account.class")) {
            bytes = stream.readAllBytes();
        }
        return () -> {
            long sum = 0;
            for (int i = 0; i < count; i++) {
                Class<?> defined = new ClassLoader() {
                    Class<?> define() {
                        return defineClass(null, bytes, 0, bytes.length);
                    }
                }.define();
                sum += ((IntUnaryOperator) defined.getConstructor().newInstance()).applyAsInt(i);
            }
            return sum;
        };
    }

    static Callable<Long> serialization(int objects) {
        return () -> {
            ArrayList<Account> accounts = new ArrayList<>();
            for (int i = 0; i < objects; i++) {
                accounts.add(new Account());
            }
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
                out.writeObject(accounts);
            }
            Object copy = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
            return (long) ((List<?>) copy).size() + bytes.size();
        };
    }

    static Callable<Long> typeTests(int tests) {
        Object[] objects = {"", 1, new ArrayList<>(), new TreeMap<>(), new Account(), new int[0], new StringBuilder(), 2.0};
        return () -> {
            long sum = 0;
            for (int i = 0; i < tests; i++) {
                Object object = objects[i & 7];
                sum += (object instanceof Comparable ? 1 : 0) + (object instanceof RandomAccess ? 2 : 0);
                sum += (object instanceof CharSequence text ? text.length() + 4 : 0) + (object instanceof Number ? 8 : 0);
            }
            return sum;
        };
    }

    private static int area(Shape shape) {
        return switch (shape) {
            case Circle(int radius) -> 3 * radius * radius;
            case Box(int width, int height) when width == height -> width * width;
            case Box box -> box.width() * box.height();
            case Pair(Shape left, Shape right) -> area(left) + area(right);
        };
    }

    static Callable<Long> records(int count) {
        Shape[] shapes = new Shape[count];
        for (int i = 0; i < count; i++) {
            shapes[i] = i % 3 == 0 ? new Circle(i) : i % 3 == 1 ? new Box(i, i | 2) : new Pair(shapes[i - 1], shapes[i - 2]);
        }
        return () -> {
            long sum = 0;
            for (int i = 3; i < count; i++) {
                sum += area(shapes[i]) + shapes[i].hashCode() + (shapes[i].equals(shapes[i - 3]) ? 1 : 0);
            }
            return sum;
        };
    }

    private static long atDepth(int depth, LongSupplier work) {
        return depth == 0 ? work.getAsLong() : atDepth(depth - 1, work) + 1;
    }

    private static Callable<Long> repeatAtDepth(int depth, LongSupplier work) {
        return () -> {
            long sum = 0;
            for (int i = 0; i < 200; i++) {
                sum += atDepth(depth, work);
            }
            return sum;
        };
    }

    static Callable<Long> stackTraces(int depth) {
        return repeatAtDepth(depth, () -> new Throwable().getStackTrace().length);
    }

    static Callable<Long> stackWalker(int depth) {
        StackWalker walker = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);
        return repeatAtDepth(depth, () -> walker.getCallerClass().getName().length()
                + walker.walk(frames -> frames.filter(frame -> frame.getMethodName().equals("atDepth")).count()));
    }

    static Callable<Long> deepThrows(int depth) {
        return repeatAtDepth(0, () -> {
            try {
                return atDepth(depth, () -> Long.parseLong("no number"));
            } catch (NumberFormatException e) {
                return e.getMessage().length();
            }
        });
    }
}
