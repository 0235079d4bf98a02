import java.lang.classfile.AttributeMapper;
import java.lang.classfile.AttributedElement;
import java.lang.classfile.BufWriter;
import java.lang.classfile.ClassReader;
import java.lang.classfile.CustomAttribute;
import java.lang.constant.ConstantDescs;
import java.util.ArrayList;
import java.util.List;

/** Classes that fill their space give an error from which the program recovers, and unreachable ones never fill it. */
public class FullMetaspace {
    private static final int BALLAST_BYTES = 50 << 20;

    private static final class Ballast extends CustomAttribute<Ballast> {
        Ballast() {
            super(new AttributeMapper<>() {
                @Override
                public String name() {
                    return "Ballast";
                }

                @Override
                public Ballast readAttribute(AttributedElement enclosing, ClassReader reader, int position) {
                    throw new UnsupportedOperationException();
                }

                @Override
                public void writeAttribute(BufWriter writer, Ballast ballast) {
                    writer.writeIndex(writer.constantPool().utf8Entry(name()));
                    writer.writeInt(BALLAST_BYTES);
                    writer.writeBytes(new byte[BALLAST_BYTES]);
                }

                @Override
                public AttributeStability stability() {
                    return AttributeStability.STATELESS;
                }
            });
        }
    }

    public static void main(String[] args) {
        byte[] bytes = Generated.classBytes("Large", ConstantDescs.CD_Object, builder -> builder.with(new Ballast()));
        List<Class<?>> held = new ArrayList<>();
        Check.equal("Metaspace", Check.fails(OutOfMemoryError.class, () -> {
            while (true) held.add(new Generated().define("Large", bytes));
        }).getMessage());
        int room = held.size();
        held.clear();
        for (int count = 0; count <= room; count++) new Generated().define("Large", bytes);
        Check.done();
    }
}
