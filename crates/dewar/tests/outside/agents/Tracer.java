import static net.bytebuddy.matcher.ElementMatchers.named;
import static net.bytebuddy.matcher.ElementMatchers.namedOneOf;
import static net.bytebuddy.matcher.ElementMatchers.none;

import java.lang.instrument.Instrumentation;
import java.util.StringJoiner;
import net.bytebuddy.agent.builder.AgentBuilder;
import net.bytebuddy.asm.Advice;

/** A Byte Buddy agent that changes a class of the JDK that is in use, and one of its own that is not loaded yet. */
public class Tracer {
    static class Brackets {
        @Advice.OnMethodExit
        static void exit(@Advice.Origin("#t") String type, @Advice.Return(readOnly = false) String result) {
            if (result.startsWith("traced")) result = type.concat("<").concat(result).concat(">");
        }
    }

    static class Own {
        @Override
        public String toString() {
            return "traced";
        }
    }

    public static void premain(String options, Instrumentation instrumentation) {
        new StringJoiner(",").toString();
        new AgentBuilder.Default()
                .disableClassFormatChanges()
                .with(AgentBuilder.RedefinitionStrategy.RETRANSFORMATION)
                .with(AgentBuilder.Listener.StreamWriting.toSystemOut().withErrorsOnly())
                .ignore(none())
                .type(namedOneOf("java.util.StringJoiner", "Tracer$Own"))
                .transform((type, _, _, _, _) -> type.visit(Advice.to(Brackets.class).on(named("toString"))))
                .installOn(instrumentation);
    }

    public static void main(String[] arguments) {
        String last = null;
        for (int i = 0; i < 30_000; i++) last = new StringJoiner(",").add("traced").add(new Own().toString()).toString();
        System.out.println(last);
    }
}
