package shop;

import static org.junit.Assert.assertEquals;

import java.util.Map;
import org.junit.Test;

public class ReceiptTest {
    public ReceiptTest() {}

    @Test
    public void theTitleComesFromTheFilteredResource() {
        assertEquals("app 1.0: 1.200,00", Receipt.of(new Stock(Map.of("nail", 300))));
    }
}
