import java.io.File;
import org.jacoco.core.analysis.Analyzer;
import org.jacoco.core.analysis.CoverageBuilder;
import org.jacoco.core.tools.ExecFileLoader;
import org.jacoco.report.xml.XMLFormatter;

/** Prints JaCoCo's XML report on the folder "covered", without the times of the sessions. */
public class CoverageReport {
    public static void main(String[] arguments) throws Exception {
        var recorded = new ExecFileLoader();
        recorded.load(new File("jacoco.exec"));
        var coverage = new CoverageBuilder();
        new Analyzer(recorded.getExecutionDataStore(), coverage).analyzeAll(new File("covered"));
        var report = new XMLFormatter().createVisitor(System.out);
        report.visitInfo(java.util.List.of(), recorded.getExecutionDataStore().getContents());
        report.visitBundle(coverage.getBundle("covered"), null);
        report.visitEnd();
    }
}
