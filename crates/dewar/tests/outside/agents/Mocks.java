import static org.mockito.Mockito.doReturn;
import static org.mockito.Mockito.mock;
import static org.mockito.Mockito.mockingDetails;
import static org.mockito.Mockito.spy;
import static org.mockito.Mockito.when;

import java.util.StringJoiner;

/** Mockito's inline mocks, of final classes that are hot by then. */
public class Mocks {
    static final class Price {
        int cents() {
            return 100;
        }
    }

    static long total(Price price, int count) {
        long total = 0;
        for (int i = 0; i < count; i++) total += price.cents();
        return total;
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 5000; i++) total(new Price(), 100);
        Price price = mock(Price.class);
        when(price.cents()).thenReturn(7);
        System.out.println(total(price, 3) + " " + total(new Price(), 3));
        System.out.println(mockingDetails(price).getInvocations().size());

        StringJoiner mocked = mock(StringJoiner.class);
        when(mocked.length()).thenReturn(99);
        System.out.println(mocked.length() + " " + new StringJoiner(",").length());

        Price spied = spy(new Price());
        System.out.print(spied.cents() + " ");
        doReturn(5).when(spied).cents();
        System.out.println(total(spied, 1));
    }
}
