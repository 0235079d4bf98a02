package shop;

import java.math.BigDecimal;
import java.math.RoundingMode;

public sealed interface Price {
    record Each(BigDecimal amount) implements Price {}

    record Discounted(Price price, int percent) implements Price {}

    default BigDecimal of(int count) {
        return switch (this) {
            case Each(var amount) -> amount.multiply(BigDecimal.valueOf(count));
            case Discounted(var price, int percent) ->
                price.of(count).multiply(BigDecimal.valueOf(100 - percent, 2)).setScale(2, RoundingMode.HALF_EVEN);
        };
    }
}
