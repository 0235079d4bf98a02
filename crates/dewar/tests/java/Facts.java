/** Prints what the command line has set up: one fact for each argument. */
public class Facts {
    static boolean assertionsAreOn() {
        boolean on = false;
        assert on = true;
        return on;
    }

    static int depth() {
        try {
            return depth() + 1;
        } catch (StackOverflowError expected) {
            return 0;
        }
    }

    /** An instance method, so that the launcher has to make an instance. */
    void main(String[] args) {
        for (String fact : args) {
            System.out.println(switch (fact) {
                case "assertions" -> assertionsAreOn();
                case "system-assertions" -> String.class.desiredAssertionStatus();
                case "boot-loaded" -> Facts.class.getClassLoader() == null;
                case "lang-is-open" -> Object.class.getModule().isOpen("java.lang", Facts.class.getModule());
                case "processors" -> Runtime.getRuntime().availableProcessors();
                case "heap-megabytes" -> Runtime.getRuntime().maxMemory() >> 20;
                case "stack-depth" -> depth();
                default -> throw new IllegalArgumentException(fact);
            });
        }
    }
}
