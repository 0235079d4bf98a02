package greeting;

import java.util.function.Supplier;

public class Hello implements Supplier<String> {
    @Override
    public String get() {
        return "hello";
    }
}
