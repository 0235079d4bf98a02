package shop;

import java.math.BigDecimal;
import java.util.Locale;
import java.util.ResourceBundle;

public final class Receipt {
    private Receipt() {}

    static String of(Stock stock) {
        BigDecimal total = stock.worth(item -> new Price.Each(BigDecimal.valueOf(item.length())));
        return String.format(Locale.GERMANY, "%s: %,.2f", ResourceBundle.getBundle("shop").getString("title"), total);
    }
}
