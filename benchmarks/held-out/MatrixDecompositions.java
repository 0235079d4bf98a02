import java.util.Random;
import org.apache.commons.math3.linear.EigenDecomposition;
import org.apache.commons.math3.linear.LUDecomposition;
import org.apache.commons.math3.linear.MatrixUtils;
import org.apache.commons.math3.linear.RealMatrix;
import org.apache.commons.math3.linear.SingularValueDecomposition;

/** Decomposes a matrix in three ways with Commons Math. */
public class MatrixDecompositions {
    public static void main(String[] args) throws Exception {
        Random random = new Random(19);
        double[][] rows = new double[120][];
        for (int i = 0; i < rows.length; i++) {
            rows[i] = random.doubles(rows.length).toArray();
        }
        RealMatrix matrix = MatrixUtils.createRealMatrix(rows);
        Loop.run(() -> {
            double inverse = new LUDecomposition(matrix).getSolver().getInverse().getTrace();
            double singular = new SingularValueDecomposition(matrix).getConditionNumber();
            double eigen = new EigenDecomposition(matrix.add(matrix.transpose())).getRealEigenvalue(0);
            return Double.doubleToLongBits(inverse + singular + eigen);
        });
    }
}
