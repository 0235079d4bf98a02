import static java.lang.classfile.ClassFile.*;
import static java.lang.constant.ConstantDescs.*;

import java.lang.classfile.ClassBuilder;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.classfile.attribute.PermittedSubclassesAttribute;
import java.lang.constant.ClassDesc;
import java.lang.constant.DynamicCallSiteDesc;
import java.lang.constant.MethodTypeDesc;
import java.util.Arrays;
import java.util.function.Consumer;

/** Each way in which loading, linking or resolution can fail gives the error that the JVM specification names. */
public class LinkageErrors {
    static final ClassDesc A = Generated.type("A"), B = Generated.type("B"), I = Generated.type("I"),
                           J = Generated.type("J");
    static final ClassDesc MISSING = Generated.type("Missing"), HIDDEN = Generated.type("other.Hidden");
    static final Consumer<ClassBuilder> EMPTY = _ -> {};

    static Consumer<ClassBuilder> method(String name, int flags) {
        return (flags & (ACC_ABSTRACT | ACC_NATIVE)) != 0
            ? builder -> builder.withMethod(name, MTD_void, flags, _ -> {})
            : builder -> builder.withMethodBody(name, MTD_void, flags, CodeBuilder::return_);
    }

    static byte[] patched(byte[] bytes, int offset, int value) {
        byte[] copy = bytes.clone();
        copy[offset] = (byte) value;
        return copy;
    }

    static void rejects(Class<? extends Throwable> error, byte[] bytes) {
        Check.fails(error, () -> Class.forName("A", true, new Generated().add("A", bytes)));
    }

    static void formats() {
        byte[] good = Generated.classBytes("A", CD_Object, EMPTY);
        for (int length = 0; length < good.length; length++)
            rejects(ClassFormatError.class, Arrays.copyOf(good, length));
        rejects(ClassFormatError.class, Arrays.copyOf(good, good.length + 1));
        rejects(ClassFormatError.class, patched(good, 0, 0));
        rejects(ClassFormatError.class, patched(good, 10, 99));
        rejects(UnsupportedClassVersionError.class, patched(good, 7, 70));
        rejects(UnsupportedClassVersionError.class, patched(patched(good, 4, 0xFF), 5, 0xFF));
        rejects(ClassFormatError.class, Generated.classBytes("A", CD_Object, method("m", 0).andThen(method("m", 0))));
        rejects(ClassFormatError.class, Generated.classBytes("A", CD_Object, method("m", ACC_ABSTRACT | ACC_FINAL)));
        rejects(ClassFormatError.class, Generated.classBytes("A", CD_Object, method("a;b", 0)));
        rejects(NoClassDefFoundError.class, Generated.classBytes("B", CD_Object, EMPTY));
        Check.fails(SecurityException.class,
            () -> new Generated().define("java.lang.A", Generated.classBytes("java.lang.A", CD_Object, EMPTY)));
    }

    static void unverifiable(Consumer<CodeBuilder> body) {
        // Old classes are verified by inference, and new ones against their stack maps.
        for (int version : new int[] {49, 69}) {
            rejects(VerifyError.class,
                Generated.RAW_WRITER.build(A,
                    builder ->
                        builder.withVersion(version, 0)
                        .withMethodBody("never", Generated.signature("(I)V"), ACC_STATIC, body)));
        }
    }

    static void verification() {
        unverifiable(code -> code.iload(0).athrow());
        unverifiable(code -> code.aload(0).pop().return_());
        unverifiable(code -> code.iconst_0().ireturn());
        unverifiable(code -> code.lconst_0().pop().pop().return_());
        unverifiable(
            code -> code.ldc("text").invokevirtual(CD_Integer, "intValue", Generated.signature("()I")).return_());
        unverifiable(code -> code.new_(CD_Object).invokevirtual(CD_Object, "notify", MTD_void).return_());
        unverifiable(code -> code.iconst_1().anewarray(CD_Object).iconst_0().iaload().return_());
        unverifiable(code -> code.nop());
        rejects(VerifyError.class,
            Generated.RAW_WRITER.build(A,
                builder ->
                    builder.withMethodBody(
                    "noStackMap", MTD_void, ACC_STATIC, code -> code.goto_(code.newBoundLabel()))));
        rejects(VerifyError.class, Generated.RAW_WRITER.build(A, method("<init>", ACC_PUBLIC)));
    }

    static void loadFails(Class<? extends Throwable> error, Generated loader) {
        Check.fails(error, () -> Class.forName("A", true, loader));
    }

    static Generated extendingB(Consumer<ClassBuilder> members) {
        return new Generated().addSubclass("A", "B", members);
    }

    static void hierarchies() {
        loadFails(NoClassDefFoundError.class, extendingB(EMPTY));
        loadFails(ClassCircularityError.class, extendingB(EMPTY).addSubclass("B", "A", EMPTY));
        loadFails(IncompatibleClassChangeError.class, extendingB(EMPTY).addInterface("B", EMPTY));
        loadFails(IncompatibleClassChangeError.class, extendingB(EMPTY).addClass("B", b -> b.withFlags(ACC_FINAL)));
        loadFails(IncompatibleClassChangeError.class, extendingB(method("m", 0)).addClass("B", method("m", ACC_FINAL)));
        loadFails(IncompatibleClassChangeError.class,
            extendingB(EMPTY).addClass("B", b -> b.with(PermittedSubclassesAttribute.ofSymbols(MISSING))));
        loadFails(IncompatibleClassChangeError.class,
            new Generated().addClass("A", a -> a.withInterfaceSymbols(B)).addClass("B", EMPTY));
        loadFails(IllegalAccessError.class,
            new Generated().addSubclass("A", "other.Hidden", EMPTY).addClass("other.Hidden", h -> h.withFlags(0)));
    }

    /** What the code under test refers to. */
    static Generated world() {
        return new Generated()
            .addInterface("I", method("abstractOne", ACC_PUBLIC | ACC_ABSTRACT).andThen(method("clash", ACC_PUBLIC))
                .andThen(method("narrowed", ACC_PUBLIC | ACC_ABSTRACT)))
            .addInterface("J", method("clash", ACC_PUBLIC))
            .addClass("A", method("instance", ACC_PUBLIC).andThen(method("shared", ACC_PUBLIC | ACC_STATIC))
                .andThen(method("secret", ACC_PRIVATE | ACC_STATIC)).andThen(method("narrowed", 0))
                .andThen(method("unlinked", ACC_STATIC | ACC_NATIVE))
                .andThen(a -> a.withInterfaceSymbols(I, J).withField("instance", CD_int, ACC_PUBLIC)
                    .withField("constant", CD_int, ACC_PUBLIC | ACC_STATIC | ACC_FINAL)
                    .withField("secret", CD_int, ACC_PRIVATE | ACC_STATIC)))
            .addClass("B", b -> b.withFlags(ACC_PUBLIC | ACC_ABSTRACT))
            .addClass("other.Hidden", h -> h.withFlags(0))
            .addClass("other.Open", method("guarded", ACC_PROTECTED | ACC_STATIC).andThen(method("local", ACC_STATIC)));
    }

    /** The error comes when the instruction runs, not before, and comes again the next time. */
    static void runFails(Class<? extends Throwable> error, Consumer<CodeBuilder> body) throws Throwable {
        Check.Action action = world().main(body);
        Check.fails(error, action);
        Check.fails(error, action);
        world().main(code -> code.iconst_0().ifThen(skipped -> body.accept(skipped))).run();
    }

    static void resolution() throws Throwable {
        MethodTypeDesc none = MTD_void;
        runFails(NoClassDefFoundError.class, code -> code.new_(MISSING).pop());
        runFails(NoClassDefFoundError.class, code -> code.ldc(MISSING.arrayType()).pop());
        runFails(NoClassDefFoundError.class, code -> code.ldc("text").instanceOf(MISSING).pop());
        world().main(code -> code.aconst_null().checkcast(MISSING).instanceOf(MISSING).pop()).run();

        runFails(NoSuchMethodError.class, code -> code.invokestatic(A, "absent", none));
        runFails(NoSuchMethodError.class, code -> code.aconst_null().invokevirtual(A, "absent", none));
        runFails(NoSuchMethodError.class, code -> code.new_(A).iconst_0()
            .invokespecial(A, "<init>", Generated.signature("(I)V")));
        runFails(NoSuchFieldError.class, code -> code.getstatic(A, "constant", CD_long).pop2());
        runFails(InstantiationError.class, code -> code.new_(B).pop());
        runFails(InstantiationError.class, code -> code.new_(I).pop());
        runFails(UnsatisfiedLinkError.class, code -> code.invokestatic(A, "unlinked", none));

        runFails(IllegalAccessError.class, code -> code.invokestatic(A, "secret", none));
        runFails(IllegalAccessError.class, code -> code.getstatic(A, "secret", CD_int).pop());
        runFails(IllegalAccessError.class, code -> code.iconst_0().putstatic(A, "constant", CD_int));
        runFails(IllegalAccessError.class, code -> code.ldc(HIDDEN).pop());
        runFails(IllegalAccessError.class, code -> code.invokestatic(Generated.type("other.Open"), "guarded", none));
        runFails(IllegalAccessError.class, code -> code.invokestatic(Generated.type("other.Open"), "local", none));
        runFails(IllegalAccessError.class, code -> code.ldc(Generated.type("jdk.internal.access.SharedSecrets")).pop());
        runFails(IllegalAccessError.class, code -> Generated.create(code, "A").invokeinterface(I, "narrowed", none));

        runFails(IncompatibleClassChangeError.class, code -> code.invokestatic(A, "instance", none));
        runFails(
            IncompatibleClassChangeError.class, code -> Generated.create(code, "A").invokevirtual(A, "shared", none));
        runFails(IncompatibleClassChangeError.class, code -> code.getstatic(A, "instance", CD_int).pop());
        runFails(IncompatibleClassChangeError.class, code -> code.aconst_null().getfield(A, "constant", CD_int).pop());
        runFails(IncompatibleClassChangeError.class,
            code -> Generated.create(code, "A").invokeinterface(A, "instance", none));
        runFails(
            IncompatibleClassChangeError.class, code -> Generated.create(code, "A").invokevirtual(I, "clash", none));
        runFails(IncompatibleClassChangeError.class, code -> code.ldc("text").invokeinterface(I, "clash", none));

        runFails(
            AbstractMethodError.class, code -> Generated.create(code, "A").invokeinterface(I, "abstractOne", none));
        runFails(AbstractMethodError.class, code -> Generated.create(code, "A").invokevirtual(A, "abstractOne", none));
        runFails(
            BootstrapMethodError.class, code -> code.invokedynamic(DynamicCallSiteDesc.of(BSM_NULL_CONSTANT, none)));
    }

    static void conflictingDefaults() {
        try {
            world().main(code -> Generated.create(code, "A").invokeinterface(I, "clash", MTD_void)).run();
            Check.that(false);
        } catch (Throwable thrown) {
            // HotSpot throws a subclass here.
            Check.that(thrown instanceof IncompatibleClassChangeError);
        }
    }

    /** A failed resolution stays failed, even when the class turns up later. */
    static void failureIsRemembered() {
        Generated loader = new Generated();
        Check.Action action = loader.main(code -> code.ldc(MISSING).pop());
        Check.fails(NoClassDefFoundError.class, action);
        loader.addClass("Missing", EMPTY);
        Check.fails(NoClassDefFoundError.class, action);
    }

    static void missingCatchType() {
        Check.fails(NoClassDefFoundError.class, new Generated().main(code -> {
            Label start = code.newBoundLabel(), handler = code.aconst_null().athrow().newBoundLabel();
            code.pop().exceptionCatch(start, handler, handler, MISSING);
        }));
    }

    public static void main(String[] args) throws Throwable {
        formats();
        verification();
        hierarchies();
        resolution();
        conflictingDefaults();
        failureIsRemembered();
        missingCatchType();
        Check.done();
    }
}
