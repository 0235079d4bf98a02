import static java.lang.classfile.ClassFile.ACC_PRIVATE;
import static java.lang.classfile.ClassFile.ACC_PUBLIC;
import static java.lang.classfile.ClassFile.ACC_STATIC;
import static java.lang.constant.ConstantDescs.CD_int;

import java.lang.classfile.ClassFile;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.attribute.ConstantValueAttribute;
import java.lang.constant.MethodTypeDesc;
import java.util.function.Consumer;
import java.util.function.ToIntFunction;

/** Hierarchies with very many paths through them, and receivers that lack the interface that a call names. */
public class Hierarchies {
    private static final MethodTypeDesc GIVES_INT = MethodTypeDesc.of(CD_int);

    public static void main(String[] args) throws Throwable {
        // HotSpot takes time that doubles with each level.
        lattice(System.getProperty("java.vm.name").contains("Dewar") ? 100 : 8);
        receivers(code -> code.invokeinterface(Generated.type("Narrow"), "inherited", GIVES_INT));
        receivers(code -> code.invokestatic(Generated.type("Narrow"), "callOwn", Generated.signature("(Ljava/lang/Object;)I"), true));
        Check.done();
    }

    /** Each level has two interfaces that extend both of the level above. */
    private static void lattice(int levels) throws Throwable {
        Generated loader = new Generated();
        for (int level = 0; level <= levels; level++) {
            int own = level;
            for (String side : new String[] {"Left", "Right"}) {
                loader.addInterface(side + own, builder -> {
                    if (own > 0) builder.withInterfaceSymbols(Generated.type("Left" + (own - 1)), Generated.type("Right" + (own - 1)));
                    if (side.equals("Left")) builder.withMethodBody("level", GIVES_INT, ACC_PUBLIC, code -> code.loadConstant(own).ireturn());
                });
                loader.loadClass(side + own);
            }
        }
        // The field is found only once every interface has been searched.
        loader.addClass("Base", builder -> builder.withField("field", CD_int,
            field -> field.withFlags(ACC_PUBLIC | ACC_STATIC | ClassFile.ACC_FINAL).with(ConstantValueAttribute.of(5))));
        loader.addSubclass("Bottom", "Base", builder -> builder.withInterfaceSymbols(Generated.type("Left" + levels), Generated.type("Right" + levels)));
        loader.main(code -> Generated.create(code.loadConstant(levels + 5L), "Bottom")
            .invokeinterface(Generated.type("Left0"), "level", GIVES_INT)
            .getstatic(Generated.type("Bottom"), "field", CD_int).iadd().i2l()
            .invokestatic(Generated.type("Check"), "equal", Generated.signature("(JJ)V"))).run();
    }

    /** {@code call} gives 1 for a {@code Narrow}, and must refuse what is only a {@code Wide}, cold or hot. */
    private static void receivers(Consumer<CodeBuilder> call) throws Throwable {
        Generated loader = new Generated()
            .addInterface("Wide", builder -> builder.withMethodBody("inherited", GIVES_INT, ACC_PUBLIC, code -> code.iconst_1().ireturn()))
            .addInterface("Narrow", builder -> builder.withInterfaceSymbols(Generated.type("Wide"))
                .withMethodBody("own", GIVES_INT, ACC_PRIVATE, code -> code.iconst_1().ireturn())
                .withMethodBody("callOwn", Generated.signature("(Ljava/lang/Object;)I"), ACC_PUBLIC | ACC_STATIC,
                    code -> code.aload(0).invokeinterface(Generated.type("Narrow"), "own", GIVES_INT).ireturn()))
            .addClass("Wrong", builder -> builder.withInterfaceSymbols(Generated.type("Wide")))
            .addClass("Caller", builder -> builder.withInterfaceSymbols(Generated.type(ToIntFunction.class.getName()))
                .withMethodBody("applyAsInt", Generated.signature("(Ljava/lang/Object;)I"), ACC_PUBLIC, code -> {
                    call.accept(code.aload(1));
                    code.ireturn();
                }));
        Object[] right = new Object[5];
        for (int index = 0; index < right.length; index++) {
            loader.addClass("Right" + index, builder -> builder.withInterfaceSymbols(Generated.type("Narrow")));
            right[index] = loader.loadClass("Right" + index).getConstructor().newInstance();
        }
        Object wrong = loader.loadClass("Wrong").getConstructor().newInstance();
        @SuppressWarnings("unchecked")
        var caller = (ToIntFunction<Object>) loader.loadClass("Caller").getConstructor().newInstance();
        for (int kinds : new int[] {0, 1, right.length, right.length}) {
            for (int round = 0; kinds > 0 && round < Check.HOT; round++) Check.equal(1, caller.applyAsInt(right[round % kinds]));
            Check.equal("Class Wrong does not implement the requested interface Narrow",
                Check.fails(IncompatibleClassChangeError.class, () -> caller.applyAsInt(wrong)).getMessage());
        }
    }
}
