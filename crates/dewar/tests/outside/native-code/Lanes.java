import java.util.Arrays;
import java.util.Random;
import jdk.incubator.vector.ByteVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorMask;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorShuffle;
import jdk.incubator.vector.VectorSpecies;

/** The Vector API: arithmetic, masks, shuffles, conversions and reductions, in fixed shapes and in the preferred one. */
public class Lanes {
    static int sumOfMultiples(VectorSpecies<Integer> species, int[] numbers) {
        int sum = 0;
        for (int index = 0; index < numbers.length; index += species.length()) {
            VectorMask<Integer> inside = species.indexInRange(index, numbers.length);
            IntVector lanes = IntVector.fromArray(species, numbers, index, inside);
            sum += lanes.mul(3).lanewise(VectorOperators.ROL, 5).reduceLanes(VectorOperators.ADD, lanes.lt(0));
        }
        return sum;
    }

    public static void main(String[] args) {
        int[] numbers = new Random(1).ints(1003).toArray();
        int total = 0;
        for (int round = 0; round < 300; round++) {
            total += sumOfMultiples(IntVector.SPECIES_PREFERRED, numbers) ^ round;
            total += sumOfMultiples(IntVector.SPECIES_512, numbers);
        }
        System.out.println(total);

        IntVector integers = IntVector.fromArray(IntVector.SPECIES_256, numbers, 0);
        FloatVector floats = (FloatVector) integers.convert(VectorOperators.I2F, 0);
        System.out.println(floats.abs().sqrt().fma(floats, floats).max(0f) + " " + floats.mul(0).lanewise(VectorOperators.COS));
        System.out.println(integers.compress(integers.lt(0)).rearrange(VectorShuffle.iota(IntVector.SPECIES_256, 7, -1, true)));
        ByteVector bytes = integers.reinterpretAsBytes();
        System.out.println(Arrays.toString(bytes.lanewise(VectorOperators.SADD, bytes).slice(5).toArray()));
    }
}
