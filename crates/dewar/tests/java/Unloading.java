import java.lang.classfile.ClassFile;
import java.lang.constant.ConstantDescs;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.lang.management.ManagementFactory;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.lang.module.ModuleReader;
import java.lang.module.ModuleReference;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.function.Function;
import java.util.function.IntSupplier;
import java.util.function.IntUnaryOperator;

/** Classes are unloaded once nothing leads to them, and never before. */
public class Unloading {
    public abstract static class Base {
        protected Base() {}

        public abstract int weight();
    }

    interface Holding<T> {
        T take(Plugin.Host host) throws Throwable;
    }

    interface Use<T> {
        void accept(T held) throws Throwable;
    }

    private static final MutableCallSite SITE = new MutableCallSite(MethodHandles.identity(int.class));
    private static final MethodHandle THROUGH_SITE = SITE.dynamicInvoker();

    private static Object held;

    public static void main(String[] args) throws Throwable {
        eachHolderKeepsItsClass();
        aFrameKeepsItsClass();
        aParkedFrameKeepsItsClass();
        hotCodeLetsGo();
        failuresLetGo();
        hiddenClasses();
        loadersThatDependOnOthers();
        modules();
        aFinalizerRunsFirst();
        aLibraryIsUnloaded();
        Check.that(ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount() > 40);
        Check.done();
    }

    private static void goes(Reference<?> reference) throws InterruptedException {
        System.gc();
        Check.afterCollections(() -> {
            // The JDK's caches hold method handles softly, and only a full heap clears those at once.
            if (!reference.refersTo(null)) Check.fails(OutOfMemoryError.class, () -> held = new long[1 << 28]);
            return reference.refersTo(null);
        });
    }

    private static void stays(Reference<?> reference) {
        System.gc();
        // A class that has been freed by mistake loses its place to this one.
        new Plugin.Host().plugin();
        Check.that(!reference.refersTo(null));
    }

    private static <T> Reference<?> hold(Holding<T> holding) throws Throwable {
        Plugin.Host host = new Plugin.Host();
        held = holding.take(host);
        return new WeakReference<>(host);
    }

    @SuppressWarnings("unchecked")
    private static <T> void useHeld(Use<T> use) throws Throwable {
        use.accept((T) held);
        held = null;
    }

    private static <T> void keeps(Holding<T> holding, Use<T> use) throws Throwable {
        Reference<?> host = hold(holding);
        stays(host);
        useHeld(use);
        goes(host);
    }

    private static void letsGo(Use<Plugin.Host> use) throws Throwable {
        goes(hold(host -> {
            use.accept(host);
            return null;
        }));
    }

    private static void eachHolderKeepsItsClass() throws Throwable {
        keeps(Plugin.Host::plugin, plugin -> Check.equal(3, ((IntUnaryOperator) plugin).applyAsInt(2)));
        keeps(host -> host.plugin().apply("array"), array -> Check.equal("[[LPlugin;", array.getClass().getName()));
        keeps(host -> (IntUnaryOperator) host.plugin().apply("lambda"), lambda -> Check.equal(7, lambda.applyAsInt(1)));
        keeps(host -> host.plugin().apply("proxy"),
            proxy -> Check.equal(2, (int) proxy.getClass().getMethod("serve", int.class).invoke(proxy, 1)));
        keeps(host -> (MethodHandle) host.plugin().apply("handle"), twice -> Check.equal(6, (int) twice.invokeExact(3)));
        keeps(host -> (Throwable) host.plugin().apply("exception"),
            exception -> Check.equal("Plugin", exception.getStackTrace()[0].getClassName()));
        keeps(host -> host.loadClass("Plugin").getMethod("twice", int.class),
            twice -> Check.equal(4, (int) twice.invoke(null, 2)));
        keeps(host -> host.loadClass("Plugin"), type -> Check.equal(7, ((Base) type.getConstructor().newInstance()).weight()));
        keeps(host -> {
            Object[] frame = {null};
            around(host).invoke(null, (Runnable) () -> frame[0] = StackWalker.getInstance()
                .walk(frames -> frames.filter(found -> found.getMethodName().equals("around")).findFirst().get()));
            return (StackWalker.StackFrame) frame[0];
        }, frame -> Check.equal("Plugin.java", frame.getFileName()));
        // The loader alone keeps its classes, with their static fields.
        keeps(host -> {
            host.plugin();
            return host;
        }, host -> Check.equal("state", around(host).invoke(null, (Runnable) () -> {})));
    }

    private static Method around(Plugin.Host host) throws ReflectiveOperationException {
        return host.loadClass("Plugin").getMethod("around", Runnable.class);
    }

    private static void aFrameKeepsItsClass() throws Throwable {
        for (int calls : new int[] {0, Check.HOT}) {
            Reference<?> host = hold(loader -> MethodHandles.lookup().unreflect(around(loader)));
            boolean[] isLast = {false};
            Runnable action = () -> {
                if (isLast[0]) {
                    held = null;
                    stays(host);
                }
            };
            for (int call = 0; call <= calls; call++) {
                isLast[0] = call == calls;
                Check.equal("state", callHeld(action));
            }
            goes(host);
        }
    }

    private static void aParkedFrameKeepsItsClass() throws Throwable {
        for (int calls : new int[] {0, Check.HOT}) {
            Reference<?> host = hold(loader -> MethodHandles.lookup().unreflect(around(loader)));
            Semaphore resume = new Semaphore(calls);
            FutureTask<String> task = new FutureTask<>(() -> {
                try {
                    for (int call = 0; call < calls; call++) callHeld(resume::acquireUninterruptibly);
                    return callHeld(resume::acquireUninterruptibly);
                } catch (Throwable thrown) {
                    throw new AssertionError(thrown);
                }
            });
            Thread parked = Thread.startVirtualThread(task);
            Check.eventually(() -> resume.hasQueuedThreads() && parked.getState() == Thread.State.WAITING);
            held = null;
            stays(host);
            resume.release();
            Check.equal("state", task.get());
            goes(host);
        }
    }

    private static String callHeld(Runnable action) throws Throwable {
        return (String) ((MethodHandle) held).invokeExact(action);
    }

    private static int applyOnce(IntUnaryOperator operator, int value) {
        return operator.applyAsInt(value);
    }

    private static int weigh(Base base) {
        return base.weight();
    }

    private static int throughSite(int value) throws Throwable {
        return (int) THROUGH_SITE.invokeExact(value);
    }

    /** This class's code inlines the plug-in's by its profile, by the hierarchy and through a call site. */
    private static void hotCodeLetsGo() throws Throwable {
        for (int round = 0; round < 3; round++) {
            letsGo(host -> {
                Function<String, Object> plugin = host.plugin();
                SITE.setTarget((MethodHandle) plugin.apply("handle"));
                for (int value = 0; value < Check.HOT; value++) {
                    Check.equal(3 * value + 8, applyOnce((IntUnaryOperator) plugin, value) + weigh((Base) plugin) + throughSite(value));
                }
                SITE.setTarget(MethodHandles.identity(int.class));
                Check.equal("GREEN 16 Key[number=1, name=key]", plugin.apply(Integer.toString(Check.HOT / 6 + 16)));
            });
            Check.equal(10, applyOnce(value -> -value, -5) + throughSite(5));
        }
    }

    private static void failuresLetGo() throws Throwable {
        letsGo(host -> host.plugin().apply("failures"));
        // The second class of a package takes a shortcut.
        URL[] path = {Path.of(System.getProperty("java.class.path")).toUri().toURL()};
        goes(weakly(() -> {
            try (URLClassLoader loader = new URLClassLoader(path, null)) {
                loader.loadClass("Check");
                return loader.loadClass("Plugin$Lone");
            }
        }));
    }

    private static Reference<?> weakly(Callable<?> make) throws Exception {
        return new WeakReference<>(make.call());
    }

    private static Class<?> hidden(MethodHandles.Lookup.ClassOption... options) throws IllegalAccessException {
        return MethodHandles.lookup().defineHiddenClass(Plugin.Host.bytesOf("Plugin$Lone"), true, options).lookupClass();
    }

    private static int sum(IntSupplier supplier) {
        int sum = 0;
        for (int call = 0; call < Check.HOT; call++) sum += supplier.getAsInt();
        return sum;
    }

    private static void hiddenClasses() throws Throwable {
        Reference<?> type = weakly(() -> (held = hidden().getConstructor().newInstance()).getClass());
        stays(type);
        Unloading.<IntSupplier>useHeld(supplier -> Check.equal(42 * Check.HOT, sum(supplier)));
        goes(type);
        goes(weakly(() -> hidden(MethodHandles.Lookup.ClassOption.NESTMATE).arrayType()));
        stays(weakly(() -> hidden(MethodHandles.Lookup.ClassOption.STRONG)));
    }

    private static void loadersThatDependOnOthers() throws Throwable {
        // The child has the plug-in as a superclass, and no field that leads to its loader.
        Reference<?> parent = hold(host -> {
            Class<?> plugin = host.loadClass("Plugin");
            byte[] bytes = Generated.classBytes("Child", Generated.type("Plugin"), _ -> {});
            held = plugin;
            return new ClassLoader(null) {
                final Class<?> child = defineClass("Child", bytes, 0, bytes.length);

                @Override
                protected Class<?> findClass(String name) {
                    return (Class<?>) held;
                }
            }.child;
        });
        stays(parent);
        Unloading.<Class<?>>useHeld(child -> Check.equal(7, ((Base) child.getConstructor().newInstance()).weight()));
        goes(parent);

        // A constraint on a name outlives the loader that it was made for, and binds no later one.
        for (int round = 0; round < 2; round++) {
            byte[] bytes = Generated.classBytes("Caller", ConstantDescs.CD_Object, builder -> builder.withMethodBody(
                "call", ConstantDescs.MTD_void, ClassFile.ACC_PUBLIC | ClassFile.ACC_STATIC, code -> code.aconst_null()
                    .invokestatic(Generated.type("Unloading"), "accept", Generated.signature("(LUnloading$Base;)V")).return_()));
            goes(weakly(() -> new ClassLoader() {
                {
                    defineClass("Caller", bytes, 0, bytes.length).getMethod("call").invoke(null);
                }
            }));
        }
    }

    public static void accept(Base base) {}

    /** A module does not hold on to those that it reads or exports to. */
    private static void modules() throws Throwable {
        ModuleDescriptor descriptor = ModuleDescriptor.newModule("lasting").packages(Set.of("inside")).build();
        ModuleReference reference = new ModuleReference(descriptor, null) {
            @Override
            public ModuleReader open() {
                throw new UnsupportedOperationException();
            }
        };
        ModuleFinder finder = new ModuleFinder() {
            @Override
            public Optional<ModuleReference> find(String name) {
                return Optional.of(reference).filter(_ -> name.equals("lasting"));
            }

            @Override
            public Set<ModuleReference> findAll() {
                return Set.of(reference);
            }
        };
        var configuration = ModuleLayer.boot().configuration().resolve(finder, ModuleFinder.of(), Set.of("lasting"));
        ClassLoader loader = new Generated();
        var controller = ModuleLayer.defineModules(configuration, List.of(ModuleLayer.boot()), _ -> loader);
        Module lasting = controller.layer().findModule("lasting").get();
        for (int round = 0; round < 2; round++) {
            letsGo(host -> controller.addReads(lasting, host.getUnnamedModule()).addExports(lasting, "inside", host.getUnnamedModule()));
        }
        Reference.reachabilityFence(loader);
    }

    private static void aFinalizerRunsFirst() throws Throwable {
        letsGo(host -> host.plugin().apply("finalizable"));
        Check.afterCollections(() -> "state".equals(System.getProperty("finalized")));
    }

    private static void aLibraryIsUnloaded() throws Throwable {
        letsGo(host -> Check.equal(42, (int) host.plugin().apply("native")));
        Check.afterCollections(() -> System.getProperty("unloaded") != null);
    }
}
