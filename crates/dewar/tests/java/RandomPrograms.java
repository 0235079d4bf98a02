import static java.lang.classfile.TypeKind.DOUBLE;
import static java.lang.classfile.TypeKind.INT;
import static java.lang.classfile.TypeKind.LONG;

import java.lang.classfile.CodeBuilder;
import java.lang.classfile.Label;
import java.lang.classfile.Opcode;
import java.lang.classfile.TypeKind;
import java.lang.classfile.instruction.OperatorInstruction;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntUnaryOperator;
import java.util.stream.Stream;

/**
 * Seeded random methods with more live values than registers, each compared with a direct evaluation of the tree that
 * it was made from. The arguments are the first seed and the number of seeds.
 */
public class RandomPrograms {
    static final TypeKind[] KINDS = {INT, LONG, DOUBLE};
    static final int VARIABLES = 24, ARRAY_SLOT = 1, ARRAY_LENGTH = 15;
    static final long[] CONSTANTS = {0, 1, -1, 2, 3, 8, 31, 255, -1000, Integer.MIN_VALUE, Integer.MAX_VALUE, 1L << 40};

    static class State {
        final Number[] variables = new Number[VARIABLES];
        final int[] array = new int[ARRAY_LENGTH];
    }

    record Expression(Consumer<CodeBuilder> code, Function<State, Number> value) {}

    record Statement(Consumer<CodeBuilder> code, Consumer<State> effect) {}

    final Random random;

    RandomPrograms(long seed) {
        random = new Random(seed);
    }

    static int slot(int variable) {
        return 2 + variable * 2;
    }

    static TypeKind kind(int variable) {
        return KINDS[variable % KINDS.length];
    }

    static Number convert(Number value, TypeKind kind) {
        return switch (kind) {
            case INT -> (Number) value.intValue();
            case LONG -> (Number) value.longValue();
            default -> (Number) value.doubleValue();
        };
    }

    static Number operate(String operator, TypeKind kind, Number left, Number right) {
        if (kind == DOUBLE) {
            double a = left.doubleValue(), b = right.doubleValue();
            return switch (operator) {
                case "ADD" -> a + b;
                case "SUB" -> a - b;
                case "MUL" -> a * b;
                default -> a / b;
            };
        }
        long a = left.longValue(), b = right.longValue(), distance = b & (kind == INT ? 31 : 63);
        return convert(switch (operator) {
            case "ADD" -> a + b;
            case "SUB" -> a - b;
            case "MUL" -> a * b;
            case "DIV" -> a / b;
            case "REM" -> a % b;
            case "AND" -> a & b;
            case "OR" -> a | b;
            case "XOR" -> a ^ b;
            case "SHL" -> a << distance;
            case "SHR" -> a >> distance;
            default -> (kind == INT ? a & 0xFFFF_FFFFL : a) >>> distance;
        }, kind);
    }

    static final List<String> OPERATORS =
        List.of("ADD", "SUB", "MUL", "DIV", "REM", "AND", "OR", "XOR", "SHL", "SHR", "USHR");

    Expression binary(TypeKind kind, int depth) {
        String operator = OPERATORS.get(random.nextInt(kind == DOUBLE ? 4 : OPERATORS.size()));
        Opcode opcode = Opcode.valueOf(kind.name().charAt(0) + operator);
        Expression left = expression(kind, depth - 1),
                   right = expression(operator.contains("SH") ? INT : kind, depth - 1);
        return new Expression(left.code.andThen(right.code).andThen(code -> code.with(OperatorInstruction.of(opcode))),
            state -> operate(operator, kind, left.value.apply(state), right.value.apply(state)));
    }

    /** An index that is sometimes out of bounds. */
    Expression index(int depth) {
        Expression any = expression(INT, depth);
        return new Expression(
            any.code.andThen(code -> code.bipush(15).iand()), any.value.andThen(value -> value.intValue() & 15));
    }

    Expression element(int depth) {
        Expression index = index(depth - 1);
        return new Expression(code -> index.code.andThen(CodeBuilder::iaload).accept(code.aload(ARRAY_SLOT)),
            state -> state.array[index.value.apply(state).intValue()]);
    }

    /** -1, 0 or 1, for a branch to test. */
    Expression comparison(int depth) {
        TypeKind kind = random.nextBoolean() ? LONG : DOUBLE;
        Expression left = expression(kind, depth), right = expression(kind, depth);
        return new Expression(
            left.code.andThen(right.code).andThen(kind == LONG ? CodeBuilder::lcmp : CodeBuilder::dcmpg), state -> {
                Number a = left.value.apply(state), b = right.value.apply(state);
                if (kind == LONG) return Long.compare(a.longValue(), b.longValue());
                return a.doubleValue() < b.doubleValue() ? -1 : a.doubleValue() == b.doubleValue() ? 0 : 1;
            });
    }

    Expression conditional(TypeKind kind, int depth) {
        Expression test = comparison(depth - 1), yes = expression(kind, depth - 1), no = expression(kind, depth - 1);
        return new Expression(
            test.code.andThen(code -> code.ifThenElse(Opcode.IFLT, yes.code::accept, no.code::accept)),
            state -> (test.value.apply(state).intValue() < 0 ? yes : no).value.apply(state));
    }

    static Expression converted(Expression operand, TypeKind from, TypeKind to) {
        return new Expression(operand.code.andThen(code -> code.conversion(from, to)),
            operand.value.andThen(value -> convert(value, to)));
    }

    Expression expression(TypeKind kind, int depth) {
        int variable = random.nextInt(VARIABLES);
        Number constant = convert(CONSTANTS[random.nextInt(CONSTANTS.length)], kind);
        return switch (random.nextInt(depth <= 0 ? 4 : 14)) {
            case 0 ->
                new Expression(code -> code.loadConstant((java.lang.constant.ConstantDesc) constant), _ -> constant);
            case 1, 2, 3 ->
                converted(
                    new Expression(
                        code -> code.loadLocal(kind(variable), slot(variable)), state -> state.variables[variable]),
                    kind(variable), kind);
            case 4 -> converted(expression(kind(variable), depth - 1), kind(variable), kind);
            case 5 -> converted(element(depth), INT, kind);
            case 6 -> conditional(kind, depth);
            default -> binary(kind, depth);
        };
    }

    Statement assignment() {
        int variable = random.nextInt(VARIABLES);
        Expression value = expression(kind(variable), 3);
        return new Statement(value.code.andThen(code -> code.storeLocal(kind(variable), slot(variable))),
            state -> state.variables[variable] = value.value.apply(state));
    }

    Statement arrayStore() {
        Expression index = index(1), value = expression(INT, 2);
        return new Statement(code ->
                index.code.andThen(value.code).andThen(CodeBuilder::iastore).accept(code.aload(ARRAY_SLOT)),
            state -> state.array[index.value.apply(state).intValue()] = value.value.apply(state).intValue());
    }

    Statement branch(int depth) {
        Expression test = comparison(1);
        Statement yes = block(depth - 1), no = block(depth - 1);
        return new Statement(test.code.andThen(code -> code.ifThenElse(Opcode.IFGE, yes.code::accept, no.code::accept)),
            state -> (test.value.apply(state).intValue() >= 0 ? yes : no).effect.accept(state));
    }

    Statement loop(int depth) {
        int trips = 1 + random.nextInt(4), counter = slot(VARIABLES) + depth;
        Statement body = block(depth - 1);
        return new Statement(code -> {
            Label top = code.loadConstant(trips).istore(counter).newBoundLabel();
            body.code.accept(code);
            code.iinc(counter, -1).iload(counter).ifgt(top);
        }, state -> {
            for (int trip = 0; trip < trips; trip++) body.effect.accept(state);
        });
    }

    /** Goes on after a division by zero or a bad index. */
    static Statement guarded(Statement body) {
        return new Statement(
            code -> code.trying(body.code::accept, catches -> catches.catchingAll(CodeBuilder::pop)), state -> {
                try {
                    body.effect.accept(state);
                } catch (ArithmeticException | ArrayIndexOutOfBoundsException expected) {
                    return;
                }
            });
    }

    Statement statement(int depth) {
        return switch (random.nextInt(depth == 0 ? 4 : 8)) {
            case 0 -> guarded(arrayStore());
            case 1, 2, 3 -> assignment();
            case 4 -> branch(depth);
            case 5 -> loop(depth);
            default -> guarded(block(depth - 1));
        };
    }

    static Statement sequence(Stream<Statement> statements) {
        return statements.reduce((a, b) -> new Statement(a.code.andThen(b.code), a.effect.andThen(b.effect))).get();
    }

    Statement block(int depth) {
        return sequence(Stream.generate(() -> statement(depth)).limit(1 + random.nextInt(3)));
    }

    /** Sets the variables from the input, runs the program, and hashes them. */
    static int evaluate(Statement program, int input) {
        State state = new State();
        for (int variable = 0; variable < VARIABLES; variable++)
            state.variables[variable] = convert(input * (variable + 1), kind(variable));
        program.effect.accept(state);
        int hash = java.util.Arrays.hashCode(state.array);
        for (Number value : state.variables) hash = hash * 31 + value.hashCode();
        return hash;
    }

    /** The same as bytecode. */
    static IntUnaryOperator compile(Statement program) {
        return Generated.function(69, code -> {
            code.loadConstant(ARRAY_LENGTH).newarray(INT).astore(ARRAY_SLOT);
            for (int variable = 0; variable < VARIABLES; variable++) {
                code.iload(0)
                    .loadConstant(variable + 1)
                    .imul()
                    .conversion(INT, kind(variable))
                    .storeLocal(kind(variable), slot(variable));
            }
            program.code.accept(code);
            code.aload(ARRAY_SLOT)
                .invokestatic(Generated.type("java.util.Arrays"), "hashCode", Generated.signature("([I)I"));
            for (int variable = 0; variable < VARIABLES; variable++) {
                TypeKind kind = kind(variable);
                String box = kind == INT ? "java.lang.Integer" : kind == LONG ? "java.lang.Long" : "java.lang.Double";
                code.bipush(31)
                    .imul()
                    .loadLocal(kind, slot(variable))
                    .invokestatic(Generated.type(box), "hashCode",
                        Generated.signature("(" + kind.upperBound().descriptorString() + ")I"))
                    .iadd();
            }
            code.ireturn();
        }, _ -> {});
    }

    static void check(long seed) {
        RandomPrograms generator = new RandomPrograms(seed);
        Statement program = sequence(Stream.generate(() -> guarded(generator.statement(2))).limit(8));
        IntUnaryOperator compiled = compile(program);
        int[] inputs = generator.random.ints(16).map(input -> input >> input).toArray();
        int[] expected = java.util.Arrays.stream(inputs).map(input -> evaluate(program, input)).toArray();
        // The last inputs come only after optimization, and take paths that the profile has not seen.
        for (int round = 0; round < Check.HOT / 2; round++) {
            int index = round % (round < Check.HOT / 2 - 32 ? 8 : 16);
            if (compiled.applyAsInt(inputs[index]) != expected[index]) {
                throw new AssertionError("seed " + seed + ", round " + round + ", input " + inputs[index]);
            }
        }
    }

    public static void main(String[] args) {
        long first = args.length > 0 ? Long.parseLong(args[0]) : 0,
             count = args.length > 1 ? Long.parseLong(args[1]) : 8;
        for (long seed = first; seed < first + count; seed++) check(seed);
        Check.done();
    }
}
