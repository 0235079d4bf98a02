import java.io.File;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.List;

/** Whatever the VM is asked to do in a full heap, it does it or throws OutOfMemoryError. Runs with an 8 MB heap. */
public class HeapEdge {
    record Node(Node next, byte[] payload) {}

    static class Loaded {
        int field;
    }

    static Node kept;
    static Object sink;

    static void fill() {
        for (int size = 1 << 16; size > 0; size >>= 4) {
            try {
                while (true) kept = new Node(kept, new byte[size]);
            } catch (OutOfMemoryError expected) {
                sink = null;
            }
        }
    }

    static void overflow() {
        overflow();
    }

    /** A class whose initializer ran out of memory stays unusable, and the JDK wraps some errors. */
    static boolean comesOfFullHeap(Throwable thrown) {
        return thrown != null && (thrown.toString().contains("OutOfMemoryError") || comesOfFullHeap(thrown.getCause()));
    }

    /** Tries the action with more and more room, until it gets through. */
    static void withLittleRoom(Check.Action action) throws Throwable {
        fill();
        for (int freed = 1; ; freed *= 3) {
            try {
                action.run();
                return;
            } catch (OutOfMemoryError expected) {
                Check.that(kept != null);
            } catch (Throwable other) {
                kept = null;
                if (comesOfFullHeap(other)) return;
                throw other;
            }
            for (int i = 0; i < freed && kept != null; i++) kept = kept.next;
        }
    }

    public static void main(String[] args) throws Throwable {
        // The JDK's own classes must not be initialized in a full heap, or they would be unusable from then on.
        Check.that(!comesOfFullHeap(new OutOfMemoryError().getCause()) && new File("/").list() != null);
        MethodHandles.lookup().findVirtual(String.class, "isEmpty", MethodType.methodType(boolean.class));
        Thread.ofPlatform().start(() -> Thread.currentThread().getStackTrace()).join();
        Check.Action[] actions = {
            () -> sink = new Loaded(),
            () -> sink = "a constant that has not been resolved".concat("!").intern(),
            () -> sink = new long[3][3][3].clone(),
            () -> sink = List.of(Loaded.class.getDeclaredFields()),
            () -> sink = new File("/").list(),
            () -> sink = new Throwable().getStackTrace(),
            () -> sink = MethodHandles.lookup().findVirtual(String.class, "length", MethodType.methodType(int.class)),
            () -> Thread.ofPlatform().start(Thread::onSpinWait).join(),
            () -> {
                try {
                    sink = Check.opaque(1) / Check.opaque(0);
                } catch (ArithmeticException expected) {
                    sink = null;
                }
            },
            () -> {
                try {
                    overflow();
                } catch (StackOverflowError expected) {
                    sink = null;
                }
            },
        };
        for (Check.Action action : actions) withLittleRoom(action);
        kept = null;
        Check.equal(0, new Loaded().field + (new int[1 << 19])[0]);
        Check.done();
    }
}
