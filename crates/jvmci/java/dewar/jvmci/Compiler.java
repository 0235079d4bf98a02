package dewar.jvmci;

import java.util.Map;
import java.util.TreeMap;
import jdk.vm.ci.code.BailoutException;
import jdk.vm.ci.code.CompilationRequest;
import jdk.vm.ci.code.CompilationRequestResult;
import jdk.vm.ci.hotspot.HotSpotCompilationRequest;
import jdk.vm.ci.hotspot.HotSpotCompilationRequestResult;
import jdk.vm.ci.hotspot.HotSpotJVMCIRuntime;
import jdk.vm.ci.hotspot.HotSpotVMEventListener;
import jdk.vm.ci.runtime.JVMCICompiler;
import jdk.vm.ci.runtime.JVMCICompilerFactory;
import jdk.vm.ci.runtime.JVMCIRuntime;

/**
 * Hands HotSpot's requests to the native library, and counts what became of them.
 *
 * <p>The shim runs inside the user's program, before it and beside it, so it makes no use of lambdas or reflection.
 */
final class Compiler implements JVMCICompilerFactory, JVMCICompiler, HotSpotVMEventListener {
    static final Compiler INSTANCE = new Compiler();

    private int installed;
    private int outdated;
    private long nanoseconds;
    private final Map<String, Integer> refusals = new TreeMap<>();

    /** Gives null once the code is installed, and else the reason why there is none. */
    private static native String compile(Queries queries, int method, int entryBci, int id);

    @Override
    public String getCompilerName() {
        return "dewar";
    }

    @Override
    public JVMCICompiler createCompiler(JVMCIRuntime runtime) {
        String problem = Settings.problem((HotSpotJVMCIRuntime) runtime);
        if (problem != null) {
            System.err.println("Error: Dewar's compiler " + problem);
            ((HotSpotJVMCIRuntime) runtime).exitHotSpot(1);
        }
        return this;
    }

    @Override
    public CompilationRequestResult compileMethod(CompilationRequest any) {
        HotSpotCompilationRequest request = (HotSpotCompilationRequest) any;
        long start = System.nanoTime();
        String refusal;
        boolean retries = false;
        int bytecodes = 0;
        try {
            Queries queries = new Queries(request);
            refusal = compile(queries, queries.id(request.getMethod()), request.getEntryBCI(), request.getId());
            bytecodes = queries.bytecodes;
        } catch (BailoutException bailout) {
            refusal = bailout.getMessage();
            retries = !bailout.isPermanent();
        } catch (OutOfMemoryError full) {
            refusal = "the heap is full";
            retries = true;
        } catch (RuntimeException | Error fault) {
            refusal = "internal error: " + fault;
        }
        count(refusal, retries, System.nanoTime() - start);
        return refusal == null
                ? HotSpotCompilationRequestResult.success(Math.max(0, bytecodes - request.getMethod().getCodeSize()))
                : HotSpotCompilationRequestResult.failure(refusal, retries);
    }

    private synchronized void count(String refusal, boolean retries, long time) {
        nanoseconds += time;
        if (refusal == null) {
            installed++;
        } else if (retries) {
            outdated++;
        } else {
            refusals.put(refusal, refusals.getOrDefault(refusal, 0) + 1);
        }
    }

    @Override
    public synchronized void notifyShutdown() {
        if (!Settings.isOn("PrintStatistics")) {
            return;
        }
        StringBuilder reasons = new StringBuilder();
        int refused = 0;
        for (Map.Entry<String, Integer> entry : refusals.entrySet()) {
            refused += entry.getValue();
            reasons.append("\n  ").append(entry.getValue()).append(" refused: ").append(entry.getKey());
        }
        System.err.println("dewar: " + (installed + outdated + refused) + " methods handed over, " + installed
                + " installed, " + outdated + " to be tried again, " + refused + " left to C1, in "
                + nanoseconds / 1_000_000 + " ms; " + Queries.forgotten() + " unloaded methods forgotten" + reasons);
    }
}
