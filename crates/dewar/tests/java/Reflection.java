import java.io.IOException;
import java.io.Serializable;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.InaccessibleObjectException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.List;

/** What Class and java.lang.reflect say about classes, and reflective access. */
public class Reflection {
    protected abstract static sealed class Base<T extends Comparable<T>> implements Runnable permits Sample {
        public static final long LIMIT = 1L << 40;
        List<? super T> items;
    }

    private static final class Sample extends Base<String> {
        private short number;
        static String label;

        private Sample(short number) {
            this.number = number;
        }

        @Override
        public void run() {}

        private long add(long addend, int... more) throws IOException {
            if (more.length > 1) throw new IOException("too many");
            return number + addend;
        }
    }

    record Point(int x, List<String> labels) implements Serializable {}

    enum Level { LOW, HIGH {} }

    static void classes() throws Exception {
        Check.equal("Reflection$Sample Sample Reflection.Sample",
            String.join(" ", Sample.class.getName(), Sample.class.getSimpleName(), Sample.class.getCanonicalName()));
        Check.equal("private static final", Modifier.toString(Sample.class.getModifiers()));
        Check.equal("private abstract final", Modifier.toString(Sample[].class.getModifiers()));
        Check.equal("public abstract final", Modifier.toString(void.class.getModifiers()));
        Check.that(Class.forName("[[LReflection$Sample;") == Sample[][].class && Class.forName("[I") == int[].class);
        Check.fails(ClassNotFoundException.class, () -> Class.forName("java/lang/String"));
        Check.fails(ClassNotFoundException.class, () -> Class.forName("[V"));
        Check.that(int.class.isPrimitive() && Integer.TYPE == int.class && int.class.getSuperclass() == null);
        Check.equal(new Class<?>[] {Cloneable.class, Serializable.class}, int[].class.getInterfaces());
        Check.that(Sample[].class.getClassLoader() == ClassLoader.getSystemClassLoader());
        Check.that(String.class.getClassLoader() == null && int[].class.getModule() == Object.class.getModule());
        Check.equal("Reflection$Base<java.lang.String>", Sample.class.getGenericSuperclass().toString());
        Check.equal(new Class<?>[] {Sample.class}, Base.class.getPermittedSubclasses());
        Check.that(
            Sample.class.getDeclaringClass() == Reflection.class && Reflection.class.getDeclaredClasses().length == 4);
        Check.that(Sample.class.getNestHost() == Reflection.class && Sample.class.isNestmateOf(Point.class));
        Check.that(Arrays.asList(Sample.class.getNestMembers()).contains(Level.class));
        Check.that(
            Level.class.isEnum() && !Level.HIGH.getClass().isEnum() && Level.class.getEnumConstants().length == 2);

        class Local {}
        Class<?> anonymous = new Object() {}.getClass();
        Check.that(Local.class.isLocalClass() && anonymous.isAnonymousClass() && anonymous.getDeclaringClass() == null);
        Check.equal("classes", anonymous.getEnclosingMethod().getName());
        Check.that(Reflection.class.getProtectionDomain().getCodeSource().getLocation() != null);
    }

    static void members() throws Exception {
        Method add = Sample.class.getDeclaredMethod("add", long.class, int[].class);
        Check.equal(
            "private long Reflection$Sample.add(long,int...) throws java.io.IOException", add.toGenericString());
        Check.equal("addend", add.getParameters()[0].getName());
        Check.equal(2, Sample.class.getDeclaredMethods().length);
        Check.equal("java.util.List<? super T>", Base.class.getDeclaredField("items").getGenericType().toString());
        Check.equal(1L << 40, Sample.class.getField("LIMIT").getLong(null));
        Check.equal(
            List.of("number", "label"), Arrays.stream(Sample.class.getDeclaredFields()).map(Field::getName).toList());
        Check.that(Sample.class.getConstructors().length == 0 && int[].class.getDeclaredFields().length == 0);
        Check.fails(NoSuchMethodException.class, () -> Sample.class.getMethod("add", long.class, int[].class));

        Constructor<Sample> constructor = Sample.class.getDeclaredConstructor(short.class);
        Field number = Sample.class.getDeclaredField("number");
        for (int round = 0; round < Check.HOT; round++) {
            Sample sample = constructor.newInstance((byte) -2);
            number.setShort(sample, (short) (number.getInt(sample) * 2));
            Check.equal(round - 4, (long) add.invoke(sample, round, new int[0]));
        }
        Sample sample = new Sample((short) 0);
        Throwable thrown = Check.fails(InvocationTargetException.class, () -> add.invoke(sample, 1, new int[2]));
        Check.equal("too many", thrown.getCause().getMessage());
        Check.fails(IllegalArgumentException.class, () -> add.invoke(sample, "text", null));
        Check.fails(IllegalArgumentException.class, () -> number.set("text", (short) 1));
        Check.fails(NullPointerException.class, () -> add.invoke(null, 1, null));
        Check.fails(InstantiationException.class, () -> Base.class.getDeclaredConstructor().newInstance());
        Check.fails(IllegalAccessException.class, () -> Base.class.getField("LIMIT").setLong(null, 0));
        Check.fails(IllegalAccessException.class, () -> String.class.getDeclaredField("value").get(""));
        Check.fails(
            InaccessibleObjectException.class, () -> String.class.getDeclaredField("value").setAccessible(true));
        // A method that depends on its caller sees through reflection.
        Check.that(Class.class.getMethod("forName", String.class).invoke(null, "Check") == Check.class);
    }

    static void records() throws Exception {
        Point point = new Point(3, List.of("a"));
        var components = Point.class.getRecordComponents();
        Check.that(Point.class.isRecord() && !Sample.class.isRecord() && Sample.class.getRecordComponents() == null);
        Check.equal("[int x, java.util.List labels]", Arrays.toString(components));
        Check.equal("Ljava/util/List<Ljava/lang/String;>;", components[1].getGenericSignature());
        Check.equal(3, (int) components[0].getAccessor().invoke(point));
        Check.equal("Point[x=3, labels=[a]]", point.toString());
        Check.that(
            point.equals(new Point(3, List.of("a"))) && point.hashCode() == new Point(3, List.of("a")).hashCode());
        Field x = Point.class.getDeclaredField("x");
        x.setAccessible(true);
        Check.fails(IllegalAccessException.class, () -> x.setInt(point, 4));
    }

    static void arrays() {
        Object longs = Array.newInstance(long.class, 2);
        Array.set(longs, 0, 'a');
        Array.setByte(longs, 1, (byte) -1);
        Check.equal(new long[] {97, -1}, longs);
        Check.that(Array.get(longs, 1).equals(-1L) && Array.getDouble(longs, 0) == 97 && Array.getLength(longs) == 2);
        Check.equal(new String[2][3][], Array.newInstance(String[].class, 2, 3));
        Check.fails(IllegalArgumentException.class, () -> Array.getInt(longs, 0));
        Check.fails(IllegalArgumentException.class, () -> Array.set(new String[1], 0, 1));
        Check.fails(IllegalArgumentException.class, () -> Array.getLength("text"));
        Check.fails(IllegalArgumentException.class, () -> Array.newInstance(void.class, 1));
        Check.fails(IllegalArgumentException.class, () -> Array.newInstance(int.class, new int[256]));
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> Array.get(longs, 2));
        Check.fails(NegativeArraySizeException.class, () -> Array.newInstance(int.class, -1));
        Check.fails(NegativeArraySizeException.class, () -> Array.newInstance(void.class, -1));
        Check.fails(NegativeArraySizeException.class, () -> Array.newInstance(void.class, 1, -1));
    }

    static byte[] fileOf(Class<?> type) throws IOException {
        try (var in = type.getResourceAsStream(type.getName() + ".class")) {
            return in.readAllBytes();
        }
    }

    /** A copy of a nested class, hidden or in another loader, is not the one that its outer class lists. */
    static void copiesOfNestedClasses() throws Exception {
        class Local {
            static class Member {
                static class Innermost {}
            }
        }
        class Copier extends ClassLoader {
            Class<?> define(byte[] file) {
                return defineClass(null, file, 0, file.length);
            }
        }
        Check.that(Local.class.getDeclaringClass() == null);
        Class<?> member = MethodHandles.lookup().defineHiddenClass(fileOf(Local.Member.class), false).lookupClass();
        Class<?> local = MethodHandles.lookup().defineHiddenClass(fileOf(Local.class), false).lookupClass();
        for (Class<?> copy : List.of(member, local, new Copier().define(fileOf(Base.class)), new Copier().define(fileOf(Local.class)))) {
            String message = Check.fails(IncompatibleClassChangeError.class, copy::getDeclaringClass).getMessage();
            Check.contains(message, " and " + copy.getName() + " disagree on InnerClasses attribute");
        }
        Check.equal("Local", local.getSimpleName());
        Check.equal(Modifier.STATIC, member.getModifiers());
        Check.equal(List.of(Local.Member.Innermost.class), List.of(member.getDeclaredClasses()));
    }

    public static void main(String[] args) throws Exception {
        classes();
        members();
        records();
        arrays();
        copiesOfNestedClasses();
        Check.done();
    }
}
