package shop;

import static org.junit.Assert.assertEquals;

import java.math.BigDecimal;
import org.junit.Test;

public class PriceTest {
    public PriceTest() {}

    @Test
    public void discountsRoundToEven() {
        Price price = new Price.Discounted(new Price.Each(new BigDecimal("0.35")), 50);
        assertEquals(new BigDecimal("0.52"), price.of(3));
    }

    @Test
    public void theForkedVmIsTheHomes() {
        assertEquals(System.getenv("JAVA_HOME"), System.getProperty("java.home"));
    }
}
