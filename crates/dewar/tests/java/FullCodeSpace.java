import static java.lang.classfile.ClassFile.ACC_PUBLIC;
import static java.lang.constant.ConstantDescs.CD_Object;
import static java.lang.constant.ConstantDescs.MTD_void;

import java.lang.classfile.Label;

/** Methods that fill the space for code, though their classes fitted, give an error from which the program recovers. */
public class FullCodeSpace {
    private static final Runnable[] HELD = new Runnable[600];
    private static int ran;

    public static void main(String[] args) throws Throwable {
        byte[] bytes = Generated.classBytes("Large", CD_Object, builder -> builder
            .withInterfaceSymbols(Generated.type(Runnable.class.getName()))
            .withMethodBody("run", MTD_void, ACC_PUBLIC, code -> {
                Label body = code.newLabel();
                code.aload(0).ifnull(body).return_().labelBinding(body).iconst_1();
                for (int count = 0; count < 32_000; count++) code.dup().idiv();
                code.pop().return_();
            }));
        for (int index = 0; index < HELD.length; index++) {
            HELD[index] = (Runnable) new Generated().define("Large", bytes).getConstructor().newInstance();
        }
        String message = null;
        try {
            for (; ran < HELD.length; ran++) HELD[ran].run();
        } catch (OutOfMemoryError error) {
            message = error.getMessage();
        }
        for (int index = 0; index < 50; index++) HELD[index] = null;
        // The first call of any of the program's methods needs room too.
        Check.equal("CodeCache", message);
        HELD[ran].run();
        Check.done();
    }
}
