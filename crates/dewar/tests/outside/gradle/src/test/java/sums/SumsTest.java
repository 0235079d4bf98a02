package sums;

import static org.junit.Assert.assertEquals;

import org.junit.Test;

public class SumsTest {
    public SumsTest() {}

    @Test
    public void squares() {
        assertEquals(385, Sums.ofSquares(10));
    }

    @Test
    public void theWorkerIsInTheHome() {
        assertEquals(System.getenv("JAVA_HOME"), System.getProperty("java.home"));
    }
}
