import static java.lang.constant.ConstantDescs.CD_String;

import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.StringConcatFactory;
import java.nio.file.Files;
import java.nio.file.Path;

/** Takes secrets in every way, makes constants and classes of them, uses them in hot code, and prints them. */
public class Secrets {
    static final String PROPERTY = System.getProperty("secret").intern();
    static final String VARIABLE = System.getenv("SECRET");

    public static void main(String[] args) throws Throwable {
        String input = Files.readString(Path.of(args[0]));
        MethodHandle script = compile(input);
        MethodType type = MethodType.methodType(String.class, String.class);
        MethodHandle concat =
                StringConcatFactory.makeConcatWithConstants(MethodHandles.lookup(), "_", type, args[1] + " \1").getTarget();
        String all = "";
        for (int i = 0; i < 50_000; i++) {
            all = (String) concat.invokeExact((String) script.invokeExact()) + " " + PROPERTY + " " + VARIABLE;
        }
        System.out.println(all);
    }

    /** Does what a scripting engine does with a literal. */
    static MethodHandle compile(String literal) throws ReflectiveOperationException {
        byte[] bytes = ClassFile.of().build(ClassDesc.of("Script"), script -> script.withMethodBody(
                "run", MethodTypeDesc.of(CD_String), ClassFile.ACC_STATIC, code -> code.ldc(literal).areturn()));
        Class<?> script = MethodHandles.lookup().defineClass(bytes);
        return MethodHandles.lookup().findStatic(script, "run", MethodType.methodType(String.class));
    }
}
