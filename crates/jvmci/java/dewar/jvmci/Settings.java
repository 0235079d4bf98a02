package dewar.jvmci;

import java.util.List;
import java.util.Properties;
import jdk.vm.ci.hotspot.HotSpotJVMCIRuntime;
import jdk.vm.ci.hotspot.HotSpotVMConfigAccess;
import jdk.vm.ci.hotspot.HotSpotVMConfigStore;
import jdk.vm.ci.hotspot.VMField;

/** How this HotSpot is set up, and what the user asked of the compiler. */
final class Settings {
    private static final String DEBUG = "dewar.Debug.";
    private static final List<String> OPTIONS = List.of("PrintCFG", "PrintIR", "PrintIRToFile", "PrintInlining",
            "PrintAssembly", "PrintStatistics", "TraceDeoptimization", "VerifyIR", "DisablePasses", "SourcePath");
    /** As they were at the start, whatever the program does to its properties. */
    private static final Properties GIVEN = (Properties) System.getProperties().clone();

    private static HotSpotVMConfigStore store;

    private Settings() {}

    /** With commas between them. */
    private static native String optionalPasses();

    /** What keeps the compiler from working here, or null. */
    static String problem(HotSpotJVMCIRuntime runtime) {
        store = runtime.getConfigStore();
        for (String name : GIVEN.stringPropertyNames()) {
            if (name.startsWith(DEBUG) && !OPTIONS.contains(name.substring(DEBUG.length()))) {
                return "has no option -D" + name + "; it has " + String.join(", ", OPTIONS);
            }
        }
        if (Runtime.version().feature() != 25) {
            return "needs JDK 25, and this is " + Runtime.version();
        } else if (value("+UseSerialGC") + value("+UseParallelGC") + value("+UseG1GC") == 0) {
            return "works only with the Serial, Parallel and G1 collectors";
        } else if (value("+UseCompressedOops") == 0 || value("CompilerToVM::Data::Universe_narrow_oop_base") != 0) {
            return "needs compressed references with no base: a heap of at most 27 GB, and -XX:+UseCompressedOops";
        } else if (value("ObjectAlignmentInBytes") != 8) {
            return "needs -XX:ObjectAlignmentInBytes=8";
        } else if (value("CompilerToVM::Data::Universe_narrow_oop_shift") != 3) {
            return "needs -XX:HeapBaseMinAddress=4g";
        } else if (value("+UseCompactObjectHeaders") != 0) {
            return "does not support -XX:+UseCompactObjectHeaders";
        } else if (value("+UseCompressedClassPointers") == 0) {
            return "needs -XX:+UseCompressedClassPointers";
        } else if (value("LockingMode") != value("LockingMode::LM_LIGHTWEIGHT") || value("+UseObjectMonitorTable") != 0) {
            return "supports only the default -XX:LockingMode, with no monitor table";
        } else if (value("+ReduceInitialCardMarks") == 0) {
            return "needs -XX:+ReduceInitialCardMarks";
        } else if (value("CompilerThreadStackSize") < 4096) {
            return "needs -XX:CompilerThreadStackSize=4096 or more";
        }
        List<String> passes;
        try {
            passes = List.of(optionalPasses().split(","));
        } catch (UnsatisfiedLinkError error) {
            return "needs -agentpath:<the path of libdewar_jvmci.so>";
        }
        for (String name : GIVEN.getProperty(DEBUG + "DisablePasses", "").split(",")) {
            if (!name.isBlank() && !passes.contains(name.trim())) {
                return "has no pass " + name.trim() + " to disable; it has " + String.join(", ", passes);
            }
        }
        return null;
    }

    /** A field's offset, a static field's value, a constant, a function's address or a flag. `+` marks a boolean flag. */
    static long value(String name) {
        if (name.startsWith("+")) {
            return new HotSpotVMConfigAccess(store).getFlag(name.substring(1), Boolean.class) ? 1 : 0;
        }
        VMField field = store.getFields().get(name);
        Object value = field != null ? (field.isStatic() ? field.value : (Object) field.offset) : null;
        value = value != null ? value : store.getConstants().get(name);
        value = value != null ? value : store.getAddresses().get(name);
        value = value != null ? value : new HotSpotVMConfigAccess(store).getFlag(name, Long.class);
        return ((Number) value).longValue();
    }

    static String property(String name) {
        return GIVEN.getProperty(name);
    }

    static boolean isOn(String option) {
        return Boolean.parseBoolean(property(DEBUG + option));
    }
}
