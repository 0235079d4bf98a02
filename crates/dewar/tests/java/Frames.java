import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import jdk.internal.misc.Unsafe;

/** What the collector sees of a frame, and stacks that mix Java, Rust and C. */
public class Frames {
    static final Unsafe UNSAFE = Unsafe.getUnsafe();
    static WeakReference<Object> watched;

    static Object watch() {
        Object object = new int[] {7};
        watched = new WeakReference<>(object);
        return object;
    }

    static boolean isCollected() {
        System.gc();
        return watched.refersTo(null);
    }

    static void heldIsKept() {
        Object local = watch();
        Check.that(!isCollected() && ((int[]) local)[0] == 7);
        local = null;
        Check.that(isCollected());
        // This one is only on the operand stack.
        Check.equal(7, ((int[]) watch())[isCollected() ? -1 : 0]);
    }

    static void slotIsReused() {
        {
            Object local = watch();
            Check.that(local != null);
        }
        long number = Check.opaque(1);
        Check.that(isCollected() && number == 1);
    }

    static boolean drops(Object argument) {
        argument = null;
        return isCollected();
    }

    static void operandsAreDropped() {
        watch();
        Check.that(isCollected());
        Check.that(watch().equals(new Object()) | isCollected());
        Check.that(drops(watch()));
        try {
            List.of(watch(), new Object(), 1 / Check.opaque(0));
        } catch (ArithmeticException expected) {
            Check.that(isCollected());
        }
    }

    static void monitorIsDropped() {
        Object[] box = {watch()};
        hold(box);
        Check.that(isCollected());
    }

    static void hold(Object[] box) {
        synchronized (box[0]) {
            box[0] = null;
            Check.that(!isCollected());
        }
    }

    /** Leaves references all over the stack memory that the next call's frame takes. */
    static void litter(Object a, Object b, Object c, Object d, Object e, Object f) {
        List.of(a, b, c, d, e, f);
    }

    static void litter(Object object) {
        litter(object, object, object, object, object, object);
    }

    static boolean unassignedLocals() {
        boolean isCollected = isCollected();
        Object a = "a", b = a, c = b, d = c, e = d, f = e, g = f, h = g, i = h, j = i;
        return isCollected && j == a;
    }

    /** A number with a reference's bits neither keeps the object nor follows it when it moves. */
    static void numbersAreNotReferences() {
        Object[] box = {watch(), new Object()};
        int dead = UNSAFE.getInt(box, Unsafe.ARRAY_OBJECT_BASE_OFFSET);
        int moving = UNSAFE.getInt(box, Unsafe.ARRAY_OBJECT_BASE_OFFSET + 4);
        long both = (long) dead << 32 | moving & 0xFFFF_FFFFL;
        float real = Float.intBitsToFloat(moving);
        int[] copies = {dead, moving};
        box[0] = null;
        Check.equal(copies[1], moving + (isCollected() ? 0 : 1));
        Check.that(UNSAFE.getInt(box, Unsafe.ARRAY_OBJECT_BASE_OFFSET + 4) != copies[1]);
        Check.that(dead == copies[0] && moving == copies[1] && Float.floatToRawIntBits(real) == copies[1]);
        Check.that((int) (both >> 32) == copies[0] && (int) both == copies[1]);
    }

    static final List<String> WALKED = new ArrayList<>();

    /** The runtime calls its initializer from Rust. */
    static class Initialized {
        static {
            holding("inner", () -> Natives.runThroughC(Frames::bottom));
        }
    }

    static void bottom() {
        System.gc();
        StackWalker.getInstance().forEach(frame -> {
            String name = frame.getMethodName();
            if (!name.startsWith("lambda") && !name.equals("forName")) WALKED.add(frame.isNativeMethod() ? name + "*" : name);
        });
    }

    static void holding(String text, Runnable action) {
        StringBuilder held = new StringBuilder(text);
        action.run();
        Check.equal(text, held.toString());
    }

    static void initialize() {
        try {
            Class.forName("Frames$Initialized");
        } catch (ClassNotFoundException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    static void mixedStack() {
        // Optimized frames join the mixture.
        for (int round = 0; round < Check.HOT; round++) holding("warm", () -> Natives.runThroughC(() -> {}));
        holding("outer", () -> Natives.runThroughC(() -> holding("middle", Frames::initialize)));
        Check.equal("bottom runThroughC* holding <clinit> forName0* initialize holding runThroughC* holding mixedStack main",
            String.join(" ", WALKED));
    }

    @SuppressWarnings("restricted")
    public static void main(String[] args) {
        System.load(System.getProperty("library"));
        heldIsKept();
        slotIsReused();
        operandsAreDropped();
        monitorIsDropped();
        for (int round = 0; round < 2; round++) {
            litter(watch());
            Check.that(unassignedLocals());
        }
        numbersAreNotReferences();
        mixedStack();
        Check.done();
    }
}
