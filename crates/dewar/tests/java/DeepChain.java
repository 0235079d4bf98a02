import static java.lang.classfile.ClassFile.ACC_PUBLIC;

import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.util.function.IntSupplier;

/** A chain of classes takes memory in proportion to its length, and keeps its subtypes apart where it forks. */
public class DeepChain {
    private static final int DEPTH = Integer.getInteger("depth", 4000);

    public static class Root implements IntSupplier {
        public Root() {}

        @Override
        public int getAsInt() {
            return 0;
        }
    }

    public static void main(String[] args) throws Throwable {
        Generated loader = new Generated();
        Class<?>[] chain = new Class<?>[DEPTH];
        long[] used = new long[3];
        for (int level = 0; level < DEPTH; level++) {
            if (level % (DEPTH / 2) == 0) used[level / (DEPTH / 2)] = metaspace();
            loader.addSubclass("C" + level, level == 0 ? Root.class.getName() : "C" + (level - 1), _ -> {});
            chain[level] = Class.forName("C" + level, true, loader);
            chain[level].arrayType();
        }
        used[2] = metaspace();
        Check.that(used[2] - used[1] < 1.5 * (used[1] - used[0]));

        Root deep = (Root) chain[100].getConstructor().newInstance();
        for (int round = 0; round < Check.HOT; round++) Check.equal(0, ask(deep));
        for (int level : new int[] {3, 5, 6, 7, 8, 9, 30, 31, 99}) {
            loader.addSubclass("Fork" + level, "C" + level, builder -> {
                if (level % 2 == 0) builder.withInterfaceSymbols(Generated.type(Runnable.class.getName()));
                builder.withMethodBody("getAsInt", Generated.signature("()I"), ACC_PUBLIC, code -> code.iconst_1().ireturn());
            });
        }
        for (int level : new int[] {99, 31, 30, 9, 8, 7, 6, 5, 3}) {
            Class<?> fork = loader.loadClass("Fork" + level);
            Check.equal(1, ask((Root) fork.getConstructor().newInstance()));
            for (int dimensions = 0; dimensions < 3; dimensions++) {
                Class<?> own = arrayOf(fork, dimensions);
                Check.that(arrayOf(IntSupplier.class, dimensions).isAssignableFrom(own));
                Check.equal(level % 2 == 0, arrayOf(Runnable.class, dimensions).isAssignableFrom(own));
                Check.equal(dimensions > 0, Cloneable.class.isAssignableFrom(own));
                Check.equal(dimensions > 1, Cloneable[].class.isAssignableFrom(own));
                for (int other = 0; other < 120; other++) {
                    Check.equal(other <= level, arrayOf(chain[other], dimensions).isAssignableFrom(own));
                    Check.that(!own.isAssignableFrom(arrayOf(chain[other], dimensions)));
                }
            }
        }
        Check.done();
    }

    private static int ask(Root root) {
        return root.getAsInt();
    }

    private static Class<?> arrayOf(Class<?> type, int dimensions) {
        return dimensions == 0 ? type : arrayOf(type, dimensions - 1).arrayType();
    }

    private static long metaspace() {
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            if (pool.getName().equals("Metaspace")) return pool.getUsage().getUsed();
        }
        throw new AssertionError();
    }
}
