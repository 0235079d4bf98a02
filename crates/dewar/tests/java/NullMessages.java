/** A NullPointerException says what could not be done, and what was null. */
public class NullMessages {
    static NullMessages shared;
    NullMessages next;
    int[] numbers;

    static String nothing() {
        return null;
    }

    static void expect(String message, Check.Action action) {
        Check.equal(message, Check.fails(NullPointerException.class, action).getMessage());
    }

    static void visit(NullMessages node) {
        node.next.numbers[0] = 1;
    }

    public static void main(String[] args) {
        NullMessages node = new NullMessages();
        expect("Cannot read field \"next\" because \"node\" is null", () -> visit(null));
        expect("Cannot read field \"numbers\" because \"node.next\" is null", () -> visit(node));
        node.next = node;
        expect("Cannot store to int array because \"node.next.numbers\" is null", () -> visit(node));
        expect("Cannot assign field \"next\" because \"NullMessages.shared\" is null", () -> shared.next = null);
        expect("Cannot invoke \"String.length()\" because the return value of \"NullMessages.nothing()\" is null",
            () -> nothing().length());
        expect(null, () -> {
            throw new NullPointerException();
        });
        Check.done();
    }
}
