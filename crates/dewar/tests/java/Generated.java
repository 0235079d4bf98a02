import static java.lang.classfile.ClassFile.ACC_ABSTRACT;
import static java.lang.classfile.ClassFile.ACC_INTERFACE;
import static java.lang.classfile.ClassFile.ACC_PUBLIC;
import static java.lang.classfile.ClassFile.ACC_STATIC;
import static java.lang.constant.ConstantDescs.CD_Object;
import static java.lang.constant.ConstantDescs.MTD_void;

import java.lang.classfile.ClassBuilder;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassHierarchyResolver;
import java.lang.classfile.CodeBuilder;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.reflect.InvocationTargetException;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.IntUnaryOperator;

/** A loader for classes that javac would not write. It looks among its own before it asks its parent. */
final class Generated extends ClassLoader {
    static final ClassFile WRITER = ClassFile.of(
        ClassFile.ClassHierarchyResolverOption.of(_ -> ClassHierarchyResolver.ClassHierarchyInfo.ofClass(CD_Object)));
    /** Writes code as it is given, right or wrong. */
    static final ClassFile RAW_WRITER = ClassFile.of(ClassFile.StackMapsOption.DROP_STACK_MAPS);

    private final Map<String, byte[]> classes = new HashMap<>();

    Generated() {
        this(Generated.class.getClassLoader());
    }

    Generated(ClassLoader parent) {
        super(parent);
    }

    static ClassDesc type(String name) {
        return ClassDesc.of(name);
    }

    static MethodTypeDesc signature(String descriptor) {
        return MethodTypeDesc.ofDescriptor(descriptor);
    }

    /** A public class with a public constructor. */
    static byte[] classBytes(String name, ClassDesc superclass, Consumer<ClassBuilder> members) {
        return WRITER.build(type(name), builder -> {
            builder.withSuperclass(superclass).withMethodBody("<init>", MTD_void, ACC_PUBLIC,
                code -> code.aload(0).invokespecial(superclass, "<init>", MTD_void).return_());
            members.accept(builder);
        });
    }

    /** Pushes a new instance. */
    static CodeBuilder create(CodeBuilder code, String name) {
        return code.new_(type(name)).dup().invokespecial(type(name), "<init>", MTD_void);
    }

    /** Makes a static method of this code, which finds its argument in slot 0 and returns an int. */
    static IntUnaryOperator function(int version, Consumer<CodeBuilder> body, Consumer<ClassBuilder> members) {
        Generated loader = new Generated().addClass("Function",
            builder ->
                members.accept(builder.withVersion(version, 0)
                    .withInterfaceSymbols(type(IntUnaryOperator.class.getName()))
                    .withMethodBody("body", signature("(I)I"), ACC_STATIC, body)
                    .withMethodBody("applyAsInt", signature("(I)I"), ACC_PUBLIC,
                        code -> code.iload(1).invokestatic(type("Function"), "body", signature("(I)I")).ireturn())));
        try {
            return (IntUnaryOperator) loader.loadClass("Function").getConstructor().newInstance();
        } catch (ReflectiveOperationException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    Generated add(String name, byte[] bytes) {
        classes.put(name, bytes);
        return this;
    }

    Generated addClass(String name, Consumer<ClassBuilder> members) {
        return add(name, classBytes(name, CD_Object, members));
    }

    Generated addSubclass(String name, String superclass, Consumer<ClassBuilder> members) {
        return add(name, classBytes(name, type(superclass), members));
    }

    Generated addInterface(String name, Consumer<ClassBuilder> members) {
        int flags = ACC_PUBLIC | ACC_INTERFACE | ACC_ABSTRACT;
        return add(name, WRITER.build(type(name), builder -> members.accept(builder.withFlags(flags))));
    }

    /** Adds the class {@code Main} with this code as a static method, and returns what calls it. */
    Check.Action main(Consumer<CodeBuilder> body) {
        addClass("Main",
            builder ->
                builder.withMethodBody("run", MTD_void, ACC_PUBLIC | ACC_STATIC, body.andThen(CodeBuilder::return_)));
        return () -> {
            try {
                loadClass("Main").getMethod("run").invoke(null);
            } catch (InvocationTargetException wrapped) {
                throw wrapped.getCause();
            }
        };
    }

    Class<?> define(String name, byte[] bytes) {
        return defineClass(name, bytes, 0, bytes.length);
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (!classes.containsKey(name)) return super.loadClass(name, resolve);
        Class<?> loaded = findLoadedClass(name);
        return loaded != null ? loaded : define(name, classes.get(name));
    }
}
