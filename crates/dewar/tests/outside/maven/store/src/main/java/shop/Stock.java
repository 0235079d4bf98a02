package shop;

import java.math.BigDecimal;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;

public record Stock(Map<String, Integer> counts) {
    public Stock() {
        this(new ConcurrentHashMap<>());
    }

    public void add(String item, int count) {
        counts.merge(item, count, Math::addExact);
    }

    public BigDecimal worth(Function<String, Price> prices) {
        return counts.entrySet().stream()
                .map(entry -> prices.apply(entry.getKey()).of(entry.getValue()))
                .reduce(BigDecimal.ZERO, BigDecimal::add);
    }
}
