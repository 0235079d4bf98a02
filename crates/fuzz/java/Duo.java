import java.util.Objects;

/** A generic record, which boxes what programs put into it. */
public record Duo<A, B>(A first, B second) {
    public Duo<B, A> swap() {
        return new Duo<>(second, Objects.requireNonNull(first));
    }
}
