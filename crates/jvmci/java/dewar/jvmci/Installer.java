package dewar.jvmci;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import jdk.vm.ci.amd64.AMD64;
import jdk.vm.ci.amd64.AMD64Kind;
import jdk.vm.ci.code.BytecodeFrame;
import jdk.vm.ci.code.CodeCacheProvider;
import jdk.vm.ci.code.DebugInfo;
import jdk.vm.ci.code.InstalledCode;
import jdk.vm.ci.code.Location;
import jdk.vm.ci.code.Register;
import jdk.vm.ci.code.RegisterSaveLayout;
import jdk.vm.ci.code.StackLockValue;
import jdk.vm.ci.code.StackSlot;
import jdk.vm.ci.code.VirtualObject;
import jdk.vm.ci.code.site.Call;
import jdk.vm.ci.code.site.ConstantReference;
import jdk.vm.ci.code.site.DataPatch;
import jdk.vm.ci.code.site.ExceptionHandler;
import jdk.vm.ci.code.site.ImplicitExceptionDispatch;
import jdk.vm.ci.code.site.Infopoint;
import jdk.vm.ci.code.site.InfopointReason;
import jdk.vm.ci.code.site.Mark;
import jdk.vm.ci.code.site.Site;
import jdk.vm.ci.hotspot.HotSpotCompilationRequest;
import jdk.vm.ci.hotspot.HotSpotCompiledCode;
import jdk.vm.ci.hotspot.HotSpotCompiledNmethod;
import jdk.vm.ci.hotspot.HotSpotForeignCallTarget;
import jdk.vm.ci.hotspot.HotSpotReferenceMap;
import jdk.vm.ci.hotspot.HotSpotResolvedObjectType;
import jdk.vm.ci.meta.Assumptions.Assumption;
import jdk.vm.ci.meta.JavaConstant;
import jdk.vm.ci.meta.JavaKind;
import jdk.vm.ci.meta.JavaValue;
import jdk.vm.ci.meta.PlatformKind;
import jdk.vm.ci.meta.ResolvedJavaField;
import jdk.vm.ci.meta.ResolvedJavaMethod;
import jdk.vm.ci.meta.ResolvedJavaType;
import jdk.vm.ci.meta.VMConstant;
import jdk.vm.ci.meta.Value;
import jdk.vm.ci.meta.ValueKind;

/** Turns the library's description of some code into JVMCI's objects, and installs it. install.rs gives the format. */
final class Installer {
    private static final CodeCacheProvider CODE_CACHE = Queries.RUNTIME.getHostJVMCIBackend().getCodeCache();
    private static final int CALL_BYTES = 5;
    private static final List<InstalledCode> STUBS = new ArrayList<>();

    /** JVMCI reads only whether a reference is narrower than a word. */
    private static final class Narrow extends ValueKind<Narrow> {
        static final Narrow KIND = new Narrow();

        Narrow() {
            super(AMD64Kind.DWORD);
        }

        @Override
        public Narrow changeType(PlatformKind kind) {
            return this;
        }
    }

    private final Queries queries;
    private final long[] words;
    private int position;
    private VirtualObject[] objects;
    /** The kind of the last value read. */
    private JavaKind kind;

    Installer(Queries queries, long[] words) {
        this.queries = queries;
        this.words = words;
    }

    private int next() {
        return (int) words[position++];
    }

    long installStub(String name, byte[] code) {
        int frameSize = next();
        HotSpotCompiledCode compiled = new HotSpotCompiledCode(
                name, code, code.length, sites(), null, null, null, new byte[0], 8, new DataPatch[0], false, frameSize, null);
        InstalledCode stub = CODE_CACHE.installCode(null, compiled, null, null, false);
        STUBS.add(stub);
        return stub.getStart();
    }

    void install(HotSpotCompilationRequest request, byte[] code, Assumption[] assumptions) {
        int frameSize = next();
        StackSlot rescue = slot(next());
        ResolvedJavaMethod[] methods = new ResolvedJavaMethod[next()];
        for (int index = 0; index < methods.length; index++) {
            methods[index] = queries.method(next());
        }
        // The code holds its classes as plain numbers. Listing them in its data keeps them from being unloaded.
        DataPatch[] classes = new DataPatch[next()];
        for (int index = 0; index < classes.length; index++) {
            HotSpotResolvedObjectType type = (HotSpotResolvedObjectType) queries.type(next());
            classes[index] = new DataPatch(8 * index, new ConstantReference((VMConstant) type.klass()));
        }
        HotSpotCompiledCode compiled = new HotSpotCompiledNmethod(
                null, code, code.length, sites(), assumptions, methods, null, new byte[8 * classes.length], 8, classes, false,
                frameSize, rescue, request.getMethod(), request.getEntryBCI(), request.getId(), request.getJvmciEnv(), true);
        CODE_CACHE.installCode(request.getMethod(), compiled, null, null, true);
    }

    private Site[] sites() {
        List<Site> sites = new ArrayList<>();
        while (position < words.length) {
            int tag = next();
            int pc = next();
            sites.add(switch (tag) {
                case 'M' -> new Mark(pc, next());
                case 'O' -> new DataPatch(pc, new ConstantReference((VMConstant) queries.object(next()).compress()));
                case 'H' -> new ExceptionHandler(pc, next());
                case 'J' -> new Call(new HotSpotForeignCallTarget(words[position++]), pc, CALL_BYTES, true, null);
                case 'S' -> new Call(new HotSpotForeignCallTarget(words[position++]), pc, CALL_BYTES, true, state());
                case 'C' -> new Call(queries.method(next()), pc, CALL_BYTES, next() != 0, state());
                case 'P' -> new Infopoint(pc, state(), InfopointReason.SAFEPOINT);
                case 'F' -> new ImplicitExceptionDispatch(pc, next(), state());
                default -> throw new IllegalArgumentException("unknown site " + tag);
            });
        }
        return sites.toArray(new Site[sites.size()]);
    }

    private static Register register(int number) {
        return number < 16 ? AMD64.cpuRegisters.get(number) : AMD64.xmmRegistersSSE.get(number - 16);
    }

    private static StackSlot slot(int offset) {
        return StackSlot.get(Narrow.KIND, offset, false);
    }

    private DebugInfo state() {
        Location[] roots = new Location[next()];
        int[] sizes = new int[roots.length];
        for (int index = 0; index < roots.length; index++) {
            roots[index] = next() == 'R' ? Location.register(register(next())) : Location.stack(next());
            sizes[index] = next();
        }
        Register[] saved = new Register[next()];
        int[] savedAt = new int[saved.length];
        for (int index = 0; index < saved.length; index++) {
            saved[index] = register(next());
            savedAt[index] = next();
        }
        objects = new VirtualObject[next()];
        for (int index = 0; index < objects.length; index++) {
            objects[index] = VirtualObject.get(queries.type(next()), index);
        }
        for (VirtualObject object : objects) {
            fill(object);
        }
        BytecodeFrame frame = null;
        for (int depth = next(); depth > 0; depth--) {
            frame = frame(frame);
        }
        DebugInfo info = new DebugInfo(frame, objects);
        info.setReferenceMap(new HotSpotReferenceMap(roots, new Location[roots.length], sizes, 16));
        info.setCalleeSaveInfo(saved.length == 0 ? null : new RegisterSaveLayout(saved, savedAt));
        return info;
    }

    private void fill(VirtualObject object) {
        ResolvedJavaType type = object.getType();
        ResolvedJavaField[] fields = type.getInstanceFields(true);
        JavaValue[] values = new JavaValue[next() + fields.length];
        JavaKind[] kinds = new JavaKind[values.length];
        for (int index = 0; index < values.length; index++) {
            kinds[index] = (type.isArray() ? type.getComponentType() : fields[index].getType()).getJavaKind().getStackKind();
            values[index] = JavaConstant.defaultForKind(kinds[index]);
        }
        for (int count = next(); count > 0; count--) {
            int place = next();
            int index = type.isArray() ? place : 0;
            while (!type.isArray() && fields[index].getOffset() != place) {
                index++;
            }
            values[index] = value();
        }
        object.setValues(values, kinds);
    }

    private BytecodeFrame frame(BytecodeFrame caller) {
        ResolvedJavaMethod method = queries.method(next());
        int bci = next();
        boolean isInCall = next() != 0;
        int locals = next();
        int stack = next();
        int locks = next();
        JavaValue[] values = new JavaValue[locals + stack + locks];
        JavaKind[] kinds = new JavaKind[locals + stack];
        Arrays.fill(values, Value.ILLEGAL);
        Arrays.fill(kinds, JavaKind.Illegal);
        for (int count = next(); count > 0; count--) {
            int index = next();
            values[index] = value();
            kinds[index] = kind;
        }
        for (int lock = 0; lock < locks; lock++) {
            // Lightweight locks keep nothing in the frame, so all can name the same word.
            values[kinds.length + lock] = new StackLockValue(value(), slot(0), next() != 0);
        }
        return new BytecodeFrame(caller, method, bci, false, isInCall, values, kinds, locals, stack, locks);
    }

    private JavaValue value() {
        int letter = next();
        kind = letter == 'L' ? JavaKind.Object : JavaKind.fromPrimitiveOrVoidTypeChar((char) letter);
        int tag = next();
        long payload = words[position++];
        return switch (tag) {
            case 'R' -> register((int) payload).asValue(Narrow.KIND);
            case 'S' -> slot((int) payload);
            case 'O' -> queries.object((int) payload);
            case 'V' -> objects[(int) payload];
            default -> kind == JavaKind.Object ? JavaConstant.NULL_POINTER : JavaConstant.forPrimitive(kind, payload);
        };
    }
}
