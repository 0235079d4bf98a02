/** Hot methods whose code relies on a class that it never names. */
public class Implied {
    static class Other {}

    static final Class<?> CHOSEN = Boolean.getBoolean("other") ? Other.class : String.class;
    static final Object SUBJECT = new Other();

    static Tool[] tools;
    static Tool tool;

    static boolean isChosen() {
        return SUBJECT.getClass() == CHOSEN;
    }

    static void store() {
        tools[0] = tool;
    }

    public static void main(String[] args) {
        tools = Tool.rack();
        tool = new Tool();
        int chosen = 0;
        int refused = 0;
        for (int round = 0; round < 30_000; round++) {
            if (isChosen()) chosen++;
            try {
                store();
            } catch (ArrayStoreException wrongRack) {
                refused++;
            }
        }
        System.out.println(chosen + " chosen, " + refused + " refused");
    }
}
