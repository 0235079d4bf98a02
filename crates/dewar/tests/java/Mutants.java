import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;

/**
 * {@code Mutants link FILE} prints what becomes of each damaged class in the file when it is loaded and linked.
 * {@code Mutants run FILE FIRST} also calls the damaged methods, from that position on, and halts if one gets stuck.
 */
public class Mutants {
    private static final int STUCK = 9;
    private static volatile long calls;

    /** Defines the test programs afresh, with one replaced. */
    static final class Loader extends ClassLoader {
        private final String replaced;
        private final byte[] replacement;

        Loader(String replaced, byte[] replacement) {
            super(getPlatformClassLoader());
            this.replaced = replaced;
            this.replacement = replacement;
        }

        @Override
        protected Class<?> findClass(String name) throws ClassNotFoundException {
            if (name.equals(replaced)) return defineClass(name, replacement, 0, replacement.length);
            try (InputStream file = getSystemResourceAsStream(name.replace('.', '/').concat(".class"))) {
                if (file == null) throw new ClassNotFoundException(name);
                byte[] bytes = file.readAllBytes();
                return defineClass(name, bytes, 0, bytes.length);
            } catch (IOException unexpected) {
                throw new AssertionError(unexpected);
            }
        }
    }

    static Object argument(Class<?> type, int number) {
        if (type.isArray()) return Array.newInstance(type.componentType(), 40);
        if (type == boolean.class) return number > 0;
        if (type == char.class) return (char) number;
        if (type.isPrimitive()) return (byte) number;
        return type.isInstance("") ? "text" : null;
    }

    static void call(Method method) {
        method.setAccessible(true);
        for (int number : new int[] {0, 7, -1}) {
            Object[] arguments = new Object[method.getParameterCount()];
            for (int i = 0; i < arguments.length; i++) arguments[i] = argument(method.getParameterTypes()[i], number * (i + 1));
            try {
                boolean isStatic = Modifier.isStatic(method.getModifiers());
                method.invoke(isStatic ? null : method.getDeclaringClass().getDeclaredConstructor().newInstance(), arguments);
            } catch (ReflectiveOperationException | LinkageError allowed) {
                // A damaged method may do anything that Java can.
            }
            calls++;
        }
    }

    static void watch() {
        for (long seen = -1; seen != calls || seen == 0;) {
            seen = calls;
            try {
                Thread.sleep(150);
            } catch (InterruptedException unexpected) {
                throw new AssertionError(unexpected);
            }
        }
        Runtime.getRuntime().halt(STUCK);
    }

    public static void main(String[] args) throws IOException {
        boolean runs = args[0].equals("run");
        int first = runs ? Integer.parseInt(args[2]) : 0;
        if (runs) Thread.ofPlatform().daemon().start(Mutants::watch);
        try (var file = new DataInputStream(new BufferedInputStream(new FileInputStream(args[1])))) {
            for (int position = 0, count = file.readInt(); position < count; position++) {
                String name = file.readUTF(), damagedMethod = file.readUTF();
                byte[] bytes = file.readNBytes(file.readInt());
                if (position < first) continue;
                Method[] methods = {};
                String verdict = "linked";
                try {
                    methods = new Loader(name, bytes).loadClass(name).getDeclaredMethods();
                } catch (LinkageError | ClassNotFoundException | SecurityException refusal) {
                    verdict = String.valueOf(refusal).replaceAll("[^ -~]", " ");
                }
                System.out.println("mutant " + position + " of " + name + ": " + verdict);
                calls++;
                for (Method method : methods) {
                    if (runs && method.getName().equals(damagedMethod)) call(method);
                }
            }
        }
        Runtime.getRuntime().halt(0);
    }
}
