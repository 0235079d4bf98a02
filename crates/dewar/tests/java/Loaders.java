import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.constant.ClassDesc;
import java.lang.constant.DynamicConstantDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodHandles.Lookup.ClassOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntSupplier;

/** Custom class loaders, loader constraints and hidden classes. */
public class Loaders {
    static final ClassDesc A = Generated.type("A"), SHARED = Generated.type("Shared");
    static final byte[] PLAIN = Generated.classBytes("A", CD_Object, _ -> {});

    private static int secret = 40;

    static void namespaces() throws Throwable {
        Generated first = new Generated().add("A", PLAIN), second = new Generated().add("A", PLAIN);
        Class<?> one = first.loadClass("A"), two = second.loadClass("A");
        Check.that(one != two && one.getClassLoader() == first && !one.isInstance(two.getConstructor().newInstance()));
        Check.that(
            one.getModule() == first.getUnnamedModule() && Class.forName("[LA;", false, second) == two.arrayType());
        Check.that(Class.forName("A", true, new Generated(first)) == one);
        Check.fails(LinkageError.class, () -> first.define("A", PLAIN));
        Check.equal("A", new Generated().define(null, PLAIN).getName());

        // The same package name under another loader is another package.
        Generated parent = new Generated().addClass("A", a -> a.withFlags(0));
        Check.fails(IllegalAccessError.class, new Generated(parent).main(code -> code.ldc(A).pop()));
    }

    static void delegation() throws Exception {
        List<String> requests = new ArrayList<>();
        ClassLoader recording = new ClassLoader(null) {
            @Override
            public Class<?> loadClass(String name) throws ClassNotFoundException {
                requests.add(name);
                if (name.equals("Throws")) throw new IllegalStateException();
                return name.equals("Wrong") ? String.class : super.loadClass(name);
            }
        };
        Check.that(
            Class.forName("java.util.List", false, recording) == Class.forName("java.util.List", false, recording));
        Check.equal(List.of("java.util.List"), requests);
        Check.fails(IllegalStateException.class, () -> Class.forName("Throws", false, recording));
        Check.fails(ClassNotFoundException.class, () -> Class.forName("Wrong", false, recording));
        Check.fails(ClassNotFoundException.class, () -> Class.forName("Loaders", false, recording));
        Check.that(Class.forName("java.sql.Date").getClassLoader() == ClassLoader.getPlatformClassLoader());
    }

    /** Two loaders that each have a class Shared, and a class of the parent's that mentions it. */
    static Generated disagreeing() throws Exception {
        MethodTypeDesc takesShared = MethodTypeDesc.of(CD_void, SHARED);
        Generated parent = new Generated().addClass("Shared", _ -> {}).addClass("A", a -> a
            .withField("field", SHARED, ACC_PUBLIC | ACC_STATIC)
            .withMethodBody("call", takesShared, ACC_PUBLIC | ACC_STATIC, code -> code.return_())
            .withMethodBody("override", takesShared, ACC_PUBLIC, code -> code.return_()));
        parent.loadClass("Shared");
        return new Generated(parent).addClass("Shared", _ -> {})
            .addSubclass("B", "A", b -> b.withMethodBody("override", takesShared, ACC_PUBLIC, code -> code.return_()));
    }

    static void constraints() throws Throwable {
        MethodTypeDesc takesShared = MethodTypeDesc.of(CD_void, SHARED);
        Check.fails(LinkageError.class,
            disagreeing().main(code -> code.ldc(SHARED).aconst_null().invokestatic(A, "call", takesShared)));
        Check.fails(LinkageError.class, disagreeing().main(code -> code.ldc(SHARED).getstatic(A, "field", SHARED)));
        Check.fails(LinkageError.class, disagreeing().main(code -> Generated.create(code.ldc(SHARED), "B")));

        // A constraint that is recorded first forbids the definition later.
        Generated child = disagreeing();
        child.main(code -> code.aconst_null().invokestatic(A, "call", takesShared)).run();
        Check.fails(
            LinkageError.class, () -> child.define("Shared", Generated.classBytes("Shared", CD_Object, _ -> {})));
    }

    static void racingThreads() throws InterruptedException {
        for (int round = 0; round < 10; round++) {
            Generated loader = new Generated().add("A", PLAIN).addSubclass("B", "A", _ -> {});
            Set<Class<?>> seen = ConcurrentHashMap.newKeySet();
            Task.inParallel(4, () -> seen.add(Class.forName("B", true, loader)));
            Check.equal(1, seen.size());
        }
    }

    static void hiddenClasses() throws Throwable {
        ClassDesc self = Generated.type("Ghost");
        byte[] bytes = Generated.classBytes("Ghost", CD_Object, builder -> builder
            .withInterfaceSymbols(Generated.type(IntSupplier.class.getName()))
            .withField("calls", CD_int, ACC_STATIC)
            .withMethodBody("getAsInt", Generated.signature("()I"), ACC_PUBLIC, code -> code
                .getstatic(self, "calls", CD_int).dup().iconst_1().iadd().putstatic(self, "calls", CD_int)
                .getstatic(Generated.type("Loaders"), "secret", CD_int).iadd()
                .ldc(DynamicConstantDesc.ofNamed(BSM_CLASS_DATA, DEFAULT_NAME, CD_int)).iadd().ireturn()));
        MethodHandles.Lookup lookup = MethodHandles.lookup();
        for (int data = 0; data < 3; data++) {
            Class<?> ghost =
                lookup.defineHiddenClassWithClassData(bytes, data, true, ClassOption.NESTMATE).lookupClass();
            Check.that(ghost.isHidden() && ghost.getName().startsWith("Ghost/") && ghost.getCanonicalName() == null);
            Check.that(ghost.getNestHost() == Loaders.class && ghost.arrayType().getName().startsWith("[LGhost/"));
            Check.fails(ClassNotFoundException.class, () -> Class.forName(ghost.getName()));
            IntSupplier instance = (IntSupplier) ghost.getConstructor().newInstance();
            for (int round = 0; round < Check.HOT; round++) Check.equal(round + secret + data, instance.getAsInt());
        }
        Class<?> stranger = lookup.defineHiddenClass(bytes, true).lookupClass();
        Check.that(stranger.getNestHost() == stranger);
        Check.fails(IllegalAccessError.class, ((IntSupplier) stranger.getConstructor().newInstance())::getAsInt);
        Check.fails(ClassNotFoundException.class, () -> Class.forName("Ghost"));
        Check.that(lookup.defineClass(bytes) == Class.forName("Ghost"));
    }

    public static void main(String[] args) throws Throwable {
        namespaces();
        delegation();
        constraints();
        racingThreads();
        hiddenClasses();
        Check.done();
    }
}
