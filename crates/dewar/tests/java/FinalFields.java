import java.lang.reflect.Field;
import java.util.AbstractMap.SimpleImmutableEntry;

/** Reflection changes a final field of an object that optimized code has just made. Runs with java.util open. */
public class FinalFields {
    static Object overwritten(Field field, Object value) throws IllegalAccessException {
        SimpleImmutableEntry<Object, Object> entry = new SimpleImmutableEntry<>("key", "first");
        field.set(entry, value);
        return entry.getValue();
    }

    public static void main(String[] args) throws ReflectiveOperationException {
        Field field = SimpleImmutableEntry.class.getDeclaredField("value");
        field.setAccessible(true);
        for (int round = 0; round < Check.HOT; round++) Check.that(overwritten(field, "second") == "second");
        Check.done();
    }
}
