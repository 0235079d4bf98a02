package shop;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;

import java.math.BigDecimal;
import java.util.stream.IntStream;
import org.junit.Test;

public class StockTest {
    private final Stock stock = new Stock();

    public StockTest() {}

    @Test(timeout = 60_000)
    public void threadsAddUp() {
        IntStream.range(0, 1000).parallel().forEach(index -> stock.add("item " + index % 7, 2));
        assertEquals(new BigDecimal(20_000), stock.worth(item -> new Price.Each(BigDecimal.TEN)));
    }

    @Test
    public void overflowIsRefused() {
        stock.add("nail", Integer.MAX_VALUE);
        assertThrows(ArithmeticException.class, () -> stock.add("nail", 1));
    }
}
