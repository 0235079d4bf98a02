import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** The corners of finding members, classes and packages by name. */
public class MemberLookup {
    interface Shape {
        int sides();

        default int corners() {
            return sides();
        }

        private int secret() {
            return 7;
        }

        static int origin() {
            return 0;
        }
    }

    abstract static class Polygon implements Shape {}

    static final class Square extends Polygon {
        @Override
        public int sides() {
            return 4;
        }
    }

    static final class Definer extends ClassLoader {
        Class<?> fromArray(byte[] bytes, int offset, int length) {
            return defineClass(null, bytes, offset, length);
        }

        Class<?> fromBuffer(ByteBuffer bytes) {
            return defineClass(null, bytes, null);
        }
    }

    static void inheritedFromInterfaces() throws Throwable {
        MethodHandles.Lookup lookup = MethodHandles.lookup();
        for (String name : new String[] {"sides", "corners"}) {
            MethodHandle handle = lookup.findVirtual(Polygon.class, name, methodType(int.class));
            Check.equal(4, (int) handle.invoke(new Square()));
            Check.equal(Polygon.class, lookup.revealDirect(handle).getDeclaringClass());
        }
        Check.equal(7, (int) lookup.findVirtual(Shape.class, "secret", methodType(int.class)).invoke(new Square()));
        MethodHandle getClass = lookup.findVirtual(Shape.class, "getClass", methodType(Class.class));
        Check.equal(Square.class, getClass.invoke(new Square()));
        Check.fails(NoSuchMethodException.class,
            () -> lookup.findStatic(Square.class, "origin", methodType(int.class)));
        Check.fails(IllegalAccessException.class, () -> lookup.findStatic(Shape.class, "sides", methodType(int.class)));
        Throwable denied = Check.fails(IllegalAccessException.class,
            () -> lookup.findGetter(String.class, "value", byte[].class));
        Check.contains(denied.getMessage(), "member is private");
    }

    static void refusesReflection(Class<?> holder, String name, Object receiver) {
        Throwable thrown = Check.fails(InvocationTargetException.class,
            () -> holder.getMethod(name, Object[].class).invoke(receiver, (Object) new Object[0]));
        Check.equal(UnsupportedOperationException.class, thrown.getCause().getClass());
    }

    static void classNames() throws Exception {
        String[] impossible = {"", "java/lang/String", "Ljava.lang.String;", "[V", "[Ljava.lang.String", "int"};
        for (String name : impossible) {
            Check.fails(ClassNotFoundException.class, () -> Class.forName(name));
            Check.fails(ClassNotFoundException.class, () -> Class.forName(name, false, null));
        }
        Check.equal(String[][].class, Class.forName("[[Ljava.lang.String;"));
    }

    static void definitions() throws Exception {
        byte[] bytes = Shape.class.getResourceAsStream("MemberLookup$Shape.class").readAllBytes();
        ByteBuffer buffer = ByteBuffer.allocateDirect(3 + bytes.length).put(3, bytes).position(3);
        Check.equal(Shape.class.getName(), new Definer().fromBuffer(buffer).getName());
        Check.fails(ArrayIndexOutOfBoundsException.class, () -> new Definer().fromArray(bytes, 1, bytes.length));
    }

    /** The boot loader's proxies are in a package that was loaded from nowhere. */
    static void packages() {
        Proxy.newProxyInstance(null, new Class<?>[] {Runnable.class}, (proxy, method, arguments) -> null);
        Check.that(Arrays.asList(Package.getPackages()).contains(String.class.getPackage()));
    }

    public static void main(String[] args) throws Throwable {
        inheritedFromInterfaces();
        refusesReflection(MethodHandle.class, "invokeExact", MethodHandles.zero(int.class));
        refusesReflection(VarHandle.class, "get", MethodHandles.arrayElementVarHandle(int[].class));
        classNames();
        definitions();
        packages();
        Check.done();
    }
}
