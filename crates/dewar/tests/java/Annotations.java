import java.io.IOException;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.lang.reflect.UndeclaredThrowableException;
import java.util.function.IntBinaryOperator;

/** Annotations in every position, and the dynamic proxies that they are made of. */
public class Annotations {
    @Inherited
    @Retention(RetentionPolicy.RUNTIME)
    @interface Tag {
        String value();
        int small() default -7;
        long wide() default 1L << 40;
        float single() default 0.5f;
        double real() default 0.1;
        Class<?>[] classes() default {int.class, String[].class};
        ElementType choice() default ElementType.FIELD;
    }

    @Target(ElementType.TYPE_USE)
    @Retention(RetentionPolicy.RUNTIME)
    @interface OnType {}

    @interface NotKept {}

    @Tag(value = "clåss", small = 3)
    @NotKept
    static class Tagged extends @OnType Object {
        @Tag("field") @OnType String field;

        @Tag("constructor")
        Tagged() {}

        @Tag("method")
        @OnType String method(int plain, @Tag("parameter") int tagged) {
            return field;
        }
    }

    static class Heir extends Tagged {}

    record Holder(@Tag("component") @OnType int value) {}

    static void annotations() throws Exception {
        Tag tag = Heir.class.getAnnotation(Tag.class);
        Check.that(tag.value().equals("clåss") && tag.small() == 3 && tag.wide() == 1L << 40 && tag.single() == 0.5f);
        Check.that(tag.real() == 0.1 && tag.classes()[1] == String[].class && tag.choice() == ElementType.FIELD);
        Check.that(Tagged.class.getAnnotations().length == 1 && Heir.class.getDeclaredAnnotations().length == 0);
        Check.that(Tagged.class.getAnnotatedSuperclass().isAnnotationPresent(OnType.class));
        Check.equal("constructor", Tagged.class.getDeclaredConstructor().getAnnotation(Tag.class).value());

        var field = Tagged.class.getDeclaredField("field");
        Check.equal("field", field.getAnnotation(Tag.class).value());
        Check.that(field.getAnnotatedType().isAnnotationPresent(OnType.class));

        Method method = Tagged.class.getDeclaredMethod("method", int.class, int.class);
        Check.equal("method", method.getAnnotation(Tag.class).value());
        Check.equal("parameter", ((Tag) method.getParameterAnnotations()[1][0]).value());
        Check.that(method.getAnnotatedReturnType().isAnnotationPresent(OnType.class));

        var component = Holder.class.getRecordComponents()[0];
        Check.equal("component", component.getAnnotation(Tag.class).value());
        Check.that(component.getAnnotatedType().isAnnotationPresent(OnType.class));
        Check.that(Runnable.class.isAnnotationPresent(FunctionalInterface.class));
    }

    interface Greeter {
        String name();

        default String greet() {
            return "hello " + name();
        }
    }

    static void proxies() {
        Class<?>[] interfaces = {Greeter.class, IntBinaryOperator.class, Runnable.class};
        Object proxy = Proxy.newProxyInstance(Greeter.class.getClassLoader(), interfaces, (self, method, arguments) ->
            switch (method.getName()) {
                case "name", "toString" -> "proxy";
                case "greet" -> InvocationHandler.invokeDefault(self, method);
                case "applyAsInt" -> (int) arguments[0] - (int) arguments[1];
                default -> throw new IOException();
            });
        Check.that(Proxy.isProxyClass(proxy.getClass()) && proxy.toString().equals("proxy"));
        Check.equal("hello proxy", ((Greeter) proxy).greet());
        for (int round = 0; round < Check.HOT; round++)
            Check.equal(round - 1, ((IntBinaryOperator) proxy).applyAsInt(round, 1));
        Check.fails(UndeclaredThrowableException.class, ((Runnable) proxy)::run);
    }

    public static void main(String[] args) throws Exception {
        annotations();
        proxies();
        Check.done();
    }
}
