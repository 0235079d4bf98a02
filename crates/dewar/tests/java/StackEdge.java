import static java.lang.classfile.ClassFile.ACC_PUBLIC;
import static java.lang.classfile.ClassFile.ACC_STATIC;
import static java.lang.constant.ConstantDescs.BSM_INVOKE;
import static java.lang.constant.ConstantDescs.CD_Object;
import static java.lang.constant.ConstantDescs.CD_int;
import static java.lang.constant.ConstantDescs.MTD_void;

import java.io.File;
import java.lang.classfile.constantpool.LoadableConstantEntry;
import java.lang.constant.DirectMethodHandleDesc;
import java.lang.constant.MethodHandleDesc;
import java.lang.reflect.Array;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.IntUnaryOperator;
import java.util.zip.Deflater;

/** Whatever the VM is asked to do at the very end of the stack, it does it or throws StackOverflowError. */
public class StackEdge {
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static final int DEEP = Integer.getInteger("deep", 1500);
    static int height, nextTry;
    static Throwable unexpected;
    static Object sink;

    /** Tries the action in the deepest frame, and then in frames ever further above until it gets through. */
    static void descend(Check.Action action) throws Throwable {
        try {
            height = 0;
            nextTry = 0;
            descend(action);
        } catch (StackOverflowError overflow) {
            if (height++ < nextTry) throw overflow;
            nextTry = height + height / 4;
            try {
                action.run();
            } catch (StackOverflowError again) {
                throw again;
            } catch (Throwable other) {
                unexpected = other;
            }
        }
    }

    /** A class whose initializer overflowed stays unusable, and the JDK wraps some errors. */
    static boolean comesOfOverflow(Throwable thrown) {
        return thrown != null && (thrown.toString().contains("StackOverflowError") || comesOfOverflow(thrown.getCause()));
    }

    static void atTheEdge(Check.Action action) throws Throwable {
        descend(action);
        if (unexpected != null && !comesOfOverflow(unexpected)) throw unexpected;
        unexpected = null;
    }

    /** For an action that even the whole stack may be too small for. */
    static void mayOverflow(Check.Action action) throws Throwable {
        try {
            atTheEdge(action);
        } catch (StackOverflowError allowed) {
            Check.that(unexpected == null);
        }
    }

    static int recurse(int depth) {
        return depth == 0 ? 0 : recurse(depth - 1) + 1;
    }

    static class Slow {
        static final int VALUE = recurse(100);
    }

    static class Loaded {}

    record Pair(long first, Object second) {}

    static int inlined(int depth, boolean rare) {
        Pair removed = new Pair(depth, MONITOR);
        synchronized (removed) {
            if (rare) sink = removed;
            return depth == 0 ? 0 : inlined(depth - 1, rare) + 1;
        }
    }

    static void lockDeeply(int depth) throws InterruptedException {
        synchronized (new Object()) {
            synchronized (MONITOR) {
                MONITOR.notify();
                if (depth > 0) lockDeeply(depth - 1);
                else MONITOR.wait(0, 1);
            }
        }
    }

    /** Chains of classes and of interfaces, each with {@code DEEP} links. */
    static Generated chains() {
        Generated loader = new Generated()
            .addClass("C0", builder -> builder.withField("field", CD_int, ACC_PUBLIC | ACC_STATIC))
            .addInterface("I0", builder -> builder.withMethodBody("method", MTD_void, ACC_PUBLIC, code -> code.return_()));
        for (int i = 1; i <= DEEP; i++) {
            String above = "I" + (i - 1);
            loader.addSubclass("C" + i, "C" + (i - 1), _ -> {});
            // The topmost ones also extend the one two above, which multiplies the paths through them at each step.
            var both = List.of(Generated.type(above), Generated.type("I" + (i - 2))).subList(0, 1 < i && i < 100 ? 2 : 1);
            loader.addInterface("I" + i, builder -> builder.withInterfaceSymbols(both));
        }
        return loader.addSubclass("Last", "C" + DEEP, builder -> builder.withInterfaceSymbols(Generated.type("I" + DEEP)));
    }

    static void deepHierarchies() throws Throwable {
        // Loading the last class loads all the others, one inside the other.
        Generated nested = chains();
        atTheEdge(() -> {
            try {
                nested.loadClass("C20");
            } catch (LinkageError wrong) {
                throw new AssertionError(wrong);
            }
        });
        Check.fails(StackOverflowError.class, () -> nested.loadClass("Last"));

        Generated loader = chains();
        for (int i = 0; i <= DEEP; i++) sink = List.of(loader.loadClass("C" + i), loader.loadClass("I" + i));
        var last = Generated.type("Last");
        Class<?> lowest = loader.loadClass("Last");
        atTheEdge(() -> sink = Array.newInstance(lowest, 0));
        Check.that(loader.loadClass("I0").arrayType().isInstance(sink));
        mayOverflow(() -> sink = lowest.getDeclaredMethods());
        // With the classes above it initialized, only the interfaces are left to recurse through.
        for (int i = 0; i <= DEEP; i++) Class.forName("C" + i, true, loader);
        mayOverflow(loader.main(code -> code.getstatic(last, "field", CD_int).pop()));
        mayOverflow(() -> lowest.getConstructor().newInstance());
    }

    /** A constant that is the argument of another, and so on. */
    static Check.Action nestedConstants() {
        var identity = MethodHandleDesc.ofMethod(DirectMethodHandleDesc.Kind.STATIC, Generated.type("java.util.Objects"),
            "requireNonNull", Generated.signature("(Ljava/lang/Object;)Ljava/lang/Object;"));
        return new Generated().main(code -> {
            var pool = code.constantPool();
            LoadableConstantEntry constant = pool.stringEntry("innermost");
            for (int i = 0; i < 10 * DEEP; i++) {
                var bootstrap = pool.bsmEntry(pool.methodHandleEntry(BSM_INVOKE), List.of(pool.methodHandleEntry(identity), constant));
                constant = pool.constantDynamicEntry(bootstrap, pool.nameAndTypeEntry("_", CD_Object));
            }
            code.ldc(constant).pop();
        });
    }

    static void all() throws Throwable {
        // The JDK's own classes must not be initialized at the edge, or they would be unusable from then on.
        Check.that(!comesOfOverflow(new Error()) && new File("/").exists());
        new Deflater().end();
        atTheEdge(() -> sink = Slow.VALUE);
        atTheEdge(() -> sink = new Loaded());
        Check.that(new Loaded() != sink);
        atTheEdge(() -> {
            new Deflater().end();
            sink = new File("/").list();
        });
        atTheEdge(() -> sink = Array.newInstance(int.class, new int[255]));
        atTheEdge(() -> sink = new Throwable().getStackTrace());
        atTheEdge(System::gc);

        for (int i = 0; i < Check.HOT; i++) inlined(8, false);
        atTheEdge(() -> Check.equal(8, inlined(8, true)));

        atTheEdge(() -> lockDeeply(20));
        Check.that(!Thread.holdsLock(MONITOR));
        atTheEdge(() -> Check.that(LOCK.tryLock()));
        Check.that(LOCK.isHeldByCurrentThread() == LOCK.isLocked());

        // Its first call compiles it, and its frame is larger than what is kept below the limit.
        IntUnaryOperator wide = Generated.function(69, code -> code.iload(0).istore(60_000).iload(60_000).ireturn(), _ -> {});
        mayOverflow(() -> Check.equal(7, wide.applyAsInt(7)));

        Check.fails(StackOverflowError.class, nestedConstants());
        deepHierarchies();
    }

    public static void main(String[] args) throws Throwable {
        Thread.ofPlatform().stackSize(256 << 10).start(() -> {
            try {
                all();
                Check.done();
            } catch (Throwable failure) {
                throw new AssertionError(failure);
            }
        });
    }
}
