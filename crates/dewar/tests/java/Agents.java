import static java.lang.constant.ConstantDescs.CD_String;
import static java.lang.constant.ConstantDescs.CD_int;
import static java.lang.constant.ConstantDescs.CD_void;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.CodeElement;
import java.lang.classfile.CodeTransform;
import java.lang.classfile.MethodModel;
import java.lang.classfile.instruction.ConstantInstruction;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.ref.WeakReference;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Phaser;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.jar.JarOutputStream;
import java.util.stream.IntStream;

/** Is its own agent. With the argument "attach" it loads the jar that follows into itself. */
@SuppressWarnings("restricted")
public class Agents {
    static Instrumentation instrumentation;
    static String options;

    public static void premain(String given, Instrumentation its) {
        options = given;
        instrumentation = its;
    }

    public static void agentmain(String given, Instrumentation its) {
        premain(given, its);
    }

    public static void main(String[] arguments) throws Throwable {
        // Code that was optimized before any agent came has to go too.
        heat("old", () -> Inlined.text());
        if (Boolean.getBoolean("unattached")) {
            System.out.println(new Phaser().getPhase());
            return;
        }
        if (arguments.length > 0) {
            var self = com.sun.tools.attach.VirtualMachine.attach("" + ProcessHandle.current().pid());
            self.loadAgent(arguments[1], "a=b");
            self.detach();
        }
        Check.equal(System.getProperty("options", "a=b"), options);
        atLoading();
        everyKindOfCall();
        runningFrames();
        retransformationStartsAfresh();
        refusals();
        jdkClasses();
        wrappedNativeMethods();
        annotations();
        queries();
        var redefined = redefineInOwnLoader();
        Check.afterCollections(() -> redefined.refersTo(null));
        if (Boolean.getBoolean("everything")) everythingAtOnce();
        Check.done();
    }

    static void heat(String expected, Supplier<String> call) {
        for (int i = 0; i < Check.HOT; i++) Check.equal(expected, call.get());
    }

    static byte[] bytesOf(Class<?> type) {
        try (InputStream input = type.getResourceAsStream("/" + type.getName().replace('.', '/') + ".class")) {
            return input.readAllBytes();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    static byte[] edit(byte[] bytes, ClassTransform transform) {
        // With a pool of its own, every constant has another index.
        var files = ClassFile.of(ClassFile.ConstantPoolSharingOption.NEW_POOL);
        return files.transformClass(files.parse(bytes), transform);
    }

    static byte[] withStrings(byte[] bytes, UnaryOperator<String> change) {
        return edit(bytes, ClassTransform.transformingMethodBodies((code, element) -> {
            if (element instanceof ConstantInstruction constant && constant.constantValue() instanceof String text) {
                code.ldc(change.apply(text));
            } else {
                code.with(element);
            }
        }));
    }

    static byte[] withPrologue(byte[] bytes, String name, String descriptor, Consumer<CodeBuilder> prologue) {
        var transform = new CodeTransform() {
            public void atStart(CodeBuilder code) {
                prologue.accept(code);
            }

            public void accept(CodeBuilder code, CodeElement element) {
                code.with(element);
            }
        };
        return ClassFile.of().transformClass(ClassFile.of().parse(bytes), ClassTransform.transformingMethodBodies(
                method -> method.methodName().equalsString(name) && method.methodType().equalsString(descriptor),
                transform));
    }

    static void redefine(Class<?> type, byte[] bytes) throws Exception {
        instrumentation.redefineClasses(new ClassDefinition(type, bytes));
    }

    static void say(String word, Class<?>... types) throws Exception {
        instrumentation.redefineClasses(Arrays.stream(types)
                .map(type -> new ClassDefinition(type, withStrings(bytesOf(type), text -> text.replace("old", word))))
                .toArray(ClassDefinition[]::new));
    }

    record Transformer(String name, UnaryOperator<byte[]> change) implements ClassFileTransformer {
        static final Set<String> SEEN = ConcurrentHashMap.newKeySet();

        public byte[] transform(ClassLoader loader, String seen, Class<?> type, ProtectionDomain domain, byte[] bytes) {
            SEEN.add(String.valueOf(seen));
            return name.equals(seen) ? change.apply(bytes) : null;
        }
    }

    static Transformer add(String name, boolean canRetransform, UnaryOperator<byte[]> change) {
        var transformer = new Transformer(name, change);
        instrumentation.addTransformer(transformer, canRetransform);
        return transformer;
    }

    static class Late {
        static String text() {
            return "old";
        }
    }

    static void atLoading() throws Exception {
        // It differs from run to run, which the cache has to notice.
        String word = System.getProperty("word", "new");
        ClassTransform addField = ClassTransform.endHandler(type -> type.withField("added", CD_int, 0));
        var transformer = add("Agents$Late", false, bytes -> edit(withStrings(bytes, _ -> word), addField));
        heat(word, () -> Late.text());
        Check.equal(int.class, Late.class.getDeclaredField("added").getType());

        add("java/util/concurrent/Phaser", false,
                bytes -> withStrings(bytes, text -> text.startsWith("Illegal number") ? word : text));
        Check.equal(word, Check.fails(IllegalArgumentException.class, () -> new Phaser(-1)).getMessage());
        Class<?> proxy = Proxy.newProxyInstance(null, new Class<?>[] {Supplier.class}, (_, _, _) -> null).getClass();
        for (String name : List.of("java.sql.Date", proxy.getName())) {
            Class.forName(name, true, name.contains("Proxy") ? null : Agents.class.getClassLoader());
            Check.that(Transformer.SEEN.contains(name.replace('.', '/')));
        }
        Check.that(Transformer.SEEN.stream().noneMatch(name -> name.contains("$$Lambda")));
        Check.that(instrumentation.removeTransformer(transformer));
    }

    static class Inlined {
        static String text() {
            return "old";
        }
    }

    interface Speaker {
        String speak();

        default String byDefault() {
            return "old";
        }
    }

    static class Base implements Speaker {
        final String made;

        Base() {
            made = "old";
        }

        public String speak() {
            return secret();
        }

        private String secret() {
            return "old";
        }

        Supplier<String> lambda() {
            return () -> "old";
        }

        void fail() {
            throw new IllegalStateException("old");
        }
    }

    static class Derived extends Base {}

    static final MethodHandle SPEAK;

    static {
        try {
            SPEAK = MethodHandles.lookup().findVirtual(Base.class, "speak", MethodType.methodType(String.class));
        } catch (ReflectiveOperationException failure) {
            throw new AssertionError(failure);
        }
    }

    static void everyKindOfCall() throws Throwable {
        Base[] receivers = {new Base(), new Derived()};
        Supplier<String> earlier = receivers[0].lambda();
        Method reflected = Base.class.getDeclaredMethod("secret");
        for (String word : List.of("old", "new", "newer", "old")) {
            say(word, Inlined.class, Speaker.class, Base.class);
            for (int i = 0; i < Check.HOT; i++) callAll(word, receivers[i & 1], earlier, reflected);
            var failure = Check.fails(IllegalStateException.class, receivers[0]::fail);
            Check.equal(word, failure.getMessage());
            Check.equal("Agents$Base", failure.getStackTrace()[0].getClassName());
        }
    }

    static void callAll(String word, Base base, Supplier<String> earlier, Method reflected) throws Throwable {
        Check.equal(word, Inlined.text());
        Check.equal(word, base.speak());
        Check.equal(word, ((Speaker) base).speak());
        Check.equal(word, base.byDefault());
        Check.equal(word, new Derived().made);
        Check.equal(word, earlier.get());
        Check.equal(word, base.lambda().get());
        Check.equal(word, (String) SPEAK.invokeExact(base));
        Check.equal(word, reflected.invoke(base));
    }

    static class Running {
        static volatile boolean goesOn = true;
        static volatile long trips;

        static String inner() {
            return "old";
        }

        static String spin() {
            while (goesOn || inner().length() == 3) trips++;
            for (int i = 0; i < 20 * Check.HOT; i++) trips += inner().length();
            return String.join(" ", "old", inner());
        }

        static String sleep(Semaphore entered, Semaphore woken) {
            entered.release();
            woken.acquireUninterruptibly();
            try {
                throw new IllegalStateException("old");
            } catch (IllegalStateException caught) {
                return String.join(" ", caught.getMessage(), inner());
            }
        }
    }

    /** A frame ends in the code that it began in, and its calls reach the new code. */
    static void runningFrames() throws Exception {
        String[] results = new String[3];
        Semaphore entered = new Semaphore(0), woken = new Semaphore(0);
        var threads = List.of(
                Thread.ofPlatform().start(() -> results[0] = Running.spin()),
                Thread.ofPlatform().start(() -> results[1] = Running.sleep(entered, woken)),
                Thread.ofVirtual().start(() -> results[2] = Running.sleep(entered, woken)));
        entered.acquire(2);
        Check.eventually(() -> Running.trips > 20 * Check.HOT);
        say("fresh", Running.class);
        Running.goesOn = false;
        woken.release(2);
        for (Thread thread : threads) thread.join();
        Check.equal(List.of("old fresh", "old fresh", "old fresh"), List.of(results));
        Check.equal("fresh fresh", Running.spin());
    }

    static class Layered {
        static String text() {
            return "old";
        }
    }

    static void retransformationStartsAfresh() throws Exception {
        var second = add("Agents$Layered", true, bytes -> withStrings(bytes, text -> text.concat("+2")));
        var first = add("Agents$Layered", false, bytes -> withStrings(bytes, text -> text.concat("+1")));
        heat("old+1+2", () -> Layered.text());
        instrumentation.retransformClasses(Layered.class);
        heat("old+1+2", () -> Layered.text());
        say("new", Layered.class);
        Check.equal("new+1+2", Layered.text());
        instrumentation.removeTransformer(first);
        instrumentation.removeTransformer(second);
        instrumentation.retransformClasses(Layered.class);
        heat("new+1", () -> Layered.text());
    }

    static void refused(String reason, ClassTransform change) {
        var refusal = Check.fails(UnsupportedOperationException.class, () -> instrumentation.redefineClasses(
                new ClassDefinition(Base.class, withStrings(bytesOf(Base.class), _ -> "never")),
                new ClassDefinition(Inlined.class, edit(bytesOf(Inlined.class), change))));
        Check.equal("class redefinition failed: attempted to " + reason, refusal.getMessage());
        Check.equal("old", new Base().speak());
    }

    static void refusals() {
        refused("change the schema (add/remove fields)", ClassTransform.endHandler(c -> c.withField("f", CD_int, 0)));
        refused("add a method", ClassTransform.endHandler(
                type -> type.withMethodBody("m", MethodTypeDesc.of(CD_void), 0, CodeBuilder::return_)));
        refused("delete a method", ClassTransform.dropping(element -> element instanceof MethodModel));
        refused("change superclass or interfaces",
                ClassTransform.endHandler(type -> type.withInterfaceSymbols(ClassDesc.of("java.lang.Cloneable"))));
        refused("change the class modifiers", ClassTransform.endHandler(type -> type.withFlags(ClassFile.ACC_FINAL)));
        byte[] unsound = withPrologue(bytesOf(Inlined.class), "text", "()Ljava/lang/String;", c -> c.iconst_0().iconst_0().areturn());
        Check.fails(VerifyError.class, () -> redefine(Inlined.class, unsound));
        Check.fails(NoClassDefFoundError.class, () -> redefine(Inlined.class, bytesOf(Base.class)));
        Check.fails(ClassFormatError.class, () -> redefine(Inlined.class, Arrays.copyOf(bytesOf(Inlined.class), 40)));
        Runnable hidden = () -> {};
        for (Class<?> type : List.of(int.class, String[].class, hidden.getClass())) {
            Check.that(!instrumentation.isModifiableClass(type));
            Check.fails(UnmodifiableClassException.class, () -> instrumentation.retransformClasses(type));
        }
        Check.equal("old", Inlined.text());
    }

    static long useJdk(int i) {
        return Integer.rotateLeft(i, 4) + Integer.valueOf(i);
    }

    /** Methods that the VM knows by name, or stands in for. */
    static void jdkClasses() throws Exception {
        for (int i = 0; i < Check.HOT; i++) Check.equal(17L * i, useJdk(i));
        var transformer = add("java/lang/Integer", true, bytes -> {
            bytes = withPrologue(bytes, "rotateLeft", "(II)I", code -> replaceArgument(code, 1_000_001, 0));
            // HotSpot's optimizer goes on assuming that a box holds what it was made from.
            if (!System.getProperty("java.vm.name").contains("Dewar")) return bytes;
            return withPrologue(bytes, "valueOf", "(I)Ljava/lang/Integer;", code -> replaceArgument(code, 1_000_001, 7));
        });
        instrumentation.retransformClasses(Integer.class);
        int boxed = Integer.valueOf(1_000_001);
        for (int i = 0; i < Check.HOT; i++) Check.equal(boxed, useJdk(1_000_001));
        instrumentation.removeTransformer(transformer);
        instrumentation.retransformClasses(Integer.class);
        Check.equal(17_000_017, useJdk(1_000_001));

        // The JDK's classes can call only those of the boot loader.
        Path jar = Files.createTempFile("böot path", ".jar");
        ClassDesc notes = ClassDesc.of("boot.Notes");
        try (var output = new JarOutputStream(Files.newOutputStream(jar))) {
            output.putNextEntry(new JarEntry("boot/Notes.class"));
            int flags = ClassFile.ACC_PUBLIC | ClassFile.ACC_STATIC;
            output.write(ClassFile.of().build(notes, type -> type.withField("last", CD_String, flags)));
        }
        instrumentation.appendToBootstrapClassLoaderSearch(new JarFile(jar.toFile()));
        var last = Class.forName("boot.Notes", true, null).getField("last");
        Check.equal("boot", last.getDeclaringClass().getPackage().getName());
        Files.delete(jar);
        redefine(URLClassLoader.class, withPrologue(bytesOf(URLClassLoader.class), "findClass",
                "(Ljava/lang/String;)Ljava/lang/Class;", code -> code.aload(1).putstatic(notes, "last", CD_String)));
        try (var loader = new URLClassLoader(new URL[0])) {
            Check.fails(ClassNotFoundException.class, () -> loader.loadClass("Absent"));
        }
        Check.equal("Absent", last.get(null));
    }

    static void replaceArgument(CodeBuilder code, int from, int to) {
        code.iload(0).loadConstant(from).ifThen(java.lang.classfile.Opcode.IF_ICMPEQ, then -> then.loadConstant(to).istore(0));
    }

    static class Wrapped {
        static native int twice(int value);

        static native void registerNegationAsTwice();
    }

    static void wrappedNativeMethods() {
        var signature = MethodTypeDesc.of(CD_int, CD_int);
        ClassTransform wrap = (type, element) -> {
            if (element instanceof MethodModel method && method.methodName().equalsString("twice")) {
                type.withMethod("$$inner_twice", signature, method.flags().flagsMask(), _ -> {});
                type.withMethodBody("twice", signature, ClassFile.ACC_STATIC, code -> code.iload(0)
                        .invokestatic(ClassDesc.of("Agents$Wrapped"), "$$inner_twice", signature).ineg().ireturn());
            } else {
                type.with(element);
            }
        };
        instrumentation.setNativeMethodPrefix(add("Agents$Wrapped", false, bytes -> edit(bytes, wrap)), "$$inner_");
        System.loadLibrary("natives");
        Check.equal(-42, Wrapped.twice(21));
        Wrapped.registerNegationAsTwice();
        Check.equal(21, Wrapped.twice(21));
    }

    @Retention(RetentionPolicy.RUNTIME)
    @interface Tag {
        String value();

        int[] numbers() default {};

        Thread.State state() default Thread.State.NEW;
    }

    @Tag("before")
    static class Tagged {
        @Tag("before")
        int field;

        @Tag(value = "before", numbers = {1, 2}, state = Thread.State.BLOCKED)
        void method(@Tag("before") int parameter) {}
    }

    static void annotations() throws Exception {
        Method earlier = Tagged.class.getDeclaredMethod("method", int.class);
        String text = new String(edit(bytesOf(Tagged.class), ClassTransform.ACCEPT_ALL), StandardCharsets.ISO_8859_1);
        redefine(Tagged.class, text.replace("before", "behind").getBytes(StandardCharsets.ISO_8859_1));
        Method method = Tagged.class.getDeclaredMethod("method", int.class);
        Check.equal("before", earlier.getAnnotation(Tag.class).value());
        Check.equal("behind", Tagged.class.getAnnotation(Tag.class).value());
        Check.equal("behind", Tagged.class.getDeclaredField("field").getAnnotation(Tag.class).value());
        Check.equal("behind", method.getAnnotation(Tag.class).value());
        Check.equal("behind", method.getParameters()[0].getAnnotation(Tag.class).value());
        Check.equal("[1, 2]", Arrays.toString(method.getAnnotation(Tag.class).numbers()));
        Check.equal(Thread.State.BLOCKED, method.getAnnotation(Tag.class).state());
    }

    /** Gives every method of the JDK's a new record, while other threads run them, and goes through it all again. */
    static void everythingAtOnce() throws Throwable {
        var isDone = new AtomicBoolean();
        Runnable work = () -> {
            while (!isDone.get()) {
                Check.equal("[0, 1, 2]", IntStream.range(0, 3).mapToObj(i -> "" + i).toList().toString());
                Check.that(Inlined.text().matches("old|busy"));
            }
        };
        var workers = List.of(Thread.ofPlatform().start(work), Thread.ofVirtual().start(work));
        for (int i = 0; i < 50; i++) say(i % 2 == 0 ? "busy" : "old", Inlined.class);
        for (Class<?> type : instrumentation.getAllLoadedClasses()) {
            // Generated classes have no file, and the JDK's reader is left alone because it is slow to warm again.
            boolean isPlain = type.getName().matches("(java|sun|jdk.internal)\\.(?!.*(classfile|Species|Holder)).*");
            if (isPlain && instrumentation.isModifiableClass(type)) {
                redefine(type, edit(bytesOf(type), ClassTransform.ACCEPT_ALL));
            }
        }
        isDone.set(true);
        for (Thread worker : workers) worker.join();
        everyKindOfCall();
        System.gc();
        Check.equal(Agents.class, MethodHandles.lookup().lookupClass());
        Check.equal("everythingAtOnce", new Throwable().getStackTrace()[0].getMethodName());
    }

    public static class Passing implements Supplier<String> {
        public String get() {
            return "old";
        }
    }

    /** Neither its versions nor the agent may keep the class from being unloaded. */
    @SuppressWarnings("unchecked")
    static WeakReference<Class<?>> redefineInOwnLoader() throws Exception {
        byte[] bytes = bytesOf(Passing.class);
        Class<?> type = new ClassLoader(null) {
            final Class<?> own = defineClass(null, bytes, 0, bytes.length);
        }.own;
        var instance = (Supplier<String>) type.getConstructor().newInstance();
        for (String word : List.of("new", "newer")) {
            redefine(type, withStrings(bytes, _ -> word));
            heat(word, instance);
        }
        return new WeakReference<>(type);
    }

    static void queries() {
        Runnable hidden = () -> {};
        List<Class<?>> all = Arrays.<Class<?>>asList(instrumentation.getAllLoadedClasses());
        Check.that(all.containsAll(List.of(Object.class, Base.class, Base[].class, int[].class, hidden.getClass())));
        Check.equal(1, all.stream().filter(type -> type.getName().equals("Agents$Base")).count());
        Check.that(!all.contains(int.class));
        Check.that(Arrays.asList(instrumentation.getInitiatedClasses(Agents.class.getClassLoader())).contains(Base.class));
        Check.that(!Arrays.asList(instrumentation.getInitiatedClasses(null)).contains(Base.class));
        Check.equal(816, instrumentation.getObjectSize(new long[100]));
    }
}
