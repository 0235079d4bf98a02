package dewar.jvmci;

import java.lang.invoke.MethodHandle;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import jdk.vm.ci.hotspot.HotSpotCompilationRequest;
import jdk.vm.ci.hotspot.HotSpotJVMCIRuntime;
import jdk.vm.ci.hotspot.HotSpotObjectConstant;
import jdk.vm.ci.hotspot.HotSpotProfilingInfo;
import jdk.vm.ci.hotspot.HotSpotResolvedJavaField;
import jdk.vm.ci.hotspot.HotSpotResolvedJavaMethod;
import jdk.vm.ci.hotspot.HotSpotResolvedObjectType;
import jdk.vm.ci.meta.Assumptions;
import jdk.vm.ci.meta.Assumptions.AssumptionResult;
import jdk.vm.ci.meta.ConstantPool;
import jdk.vm.ci.meta.ConstantReflectionProvider;
import jdk.vm.ci.meta.ExceptionHandler;
import jdk.vm.ci.meta.JavaConstant;
import jdk.vm.ci.meta.JavaField;
import jdk.vm.ci.meta.JavaKind;
import jdk.vm.ci.meta.JavaMethod;
import jdk.vm.ci.meta.JavaType;
import jdk.vm.ci.meta.JavaTypeProfile;
import jdk.vm.ci.meta.LineNumberTable;
import jdk.vm.ci.meta.MetaAccessProvider;
import jdk.vm.ci.meta.ProfilingInfo;
import jdk.vm.ci.meta.ResolvedJavaField;
import jdk.vm.ci.meta.ResolvedJavaMethod;
import jdk.vm.ci.meta.ResolvedJavaType;
import jdk.vm.ci.meta.Signature;
import jdk.vm.ci.meta.TriState;

/**
 * What the library asks during one compilation. Classes, methods, fields, objects and texts go by number, with -1 for
 * none, and kinds by their descriptor letter. An instruction's constant is named by its opcode and HotSpot's own index.
 */
final class Queries {
    static final HotSpotJVMCIRuntime RUNTIME = HotSpotJVMCIRuntime.runtime();
    private static final MetaAccessProvider META = RUNTIME.getHostJVMCIBackend().getMetaAccess();
    private static final ConstantReflectionProvider HEAP = RUNTIME.getHostJVMCIBackend().getConstantReflection();
    private static final int NONE = -1;
    private static final int INVOKEVIRTUAL = 182;
    private static final int INVOKESTATIC = 184;
    private static final int INVOKEDYNAMIC = 186;
    /** What stands for the count of a cast's profile, which JVMCI does not give, if that is mature. */
    private static final int MANY = 1000;

    /** What outlasts a compilation. It goes with its method's class. */
    private static final class History {
        private static final AtomicInteger COUNT = new AtomicInteger();
        final int serial = COUNT.incrementAndGet();
        volatile int codeBytes = NONE;
    }

    private static final ClassValue<Map<ResolvedJavaMethod, History>> HISTORIES = new ClassValue<>() {
        @Override
        protected Map<ResolvedJavaMethod, History> computeValue(Class<?> holder) {
            return new ConcurrentHashMap<>();
        }
    };

    /** Tells when a method has been unloaded. A queue would share a lock with a thread that may await a compilation. */
    private static final class Watch extends WeakReference<History> {
        final int serial;

        Watch(History history) {
            super(history);
            serial = history.serial;
        }
    }

    private static List<Watch> watches = new ArrayList<>();
    private static int watchesAfterSweep;
    private static int forgotten;

    private final HotSpotCompilationRequest request;
    private final List<Object> things = new ArrayList<>();
    private final Map<Object, Integer> ids = new HashMap<>();
    private final Map<Integer, ProfilingInfo> profiles = new HashMap<>();
    private final Assumptions assumptions = new Assumptions();
    int bytecodes;

    Queries(HotSpotCompilationRequest request) {
        this.request = request;
    }

    int id(Object thing) {
        if (thing == null) {
            return NONE;
        }
        Integer known = ids.putIfAbsent(thing, things.size());
        if (known != null) {
            return known;
        }
        things.add(thing);
        return things.size() - 1;
    }

    Object thing(int id) {
        return things.get(id);
    }

    ResolvedJavaType type(int id) {
        return (ResolvedJavaType) thing(id);
    }

    HotSpotResolvedJavaMethod method(int id) {
        return (HotSpotResolvedJavaMethod) thing(id);
    }

    HotSpotObjectConstant object(int id) {
        return (HotSpotObjectConstant) thing(id);
    }

    private static long bit(boolean value) {
        return value ? 1 : 0;
    }

    private static History history(ResolvedJavaMethod method) {
        Class<?> holder = RUNTIME.getMirror(method.getDeclaringClass());
        Map<ResolvedJavaMethod, History> histories = HISTORIES.get(holder);
        if (!histories.containsKey(method)) {
            History history = new History();
            if (histories.putIfAbsent(method, history) == null && (holder.getClassLoader() != null || holder.isHidden())) {
                watch(history);
            }
        }
        return histories.get(method);
    }

    private static synchronized void watch(History history) {
        watches.add(new Watch(history));
    }

    static synchronized int forgotten() {
        return forgotten;
    }

    /** The serial numbers of those newly unloaded. Null until there are an eighth more watches. */
    long[] unloadedMethods() {
        synchronized (Queries.class) {
            if (watches.size() <= watchesAfterSweep + watchesAfterSweep / 8) {
                return null;
            }
            List<Watch> alive = new ArrayList<>();
            long[] serials = new long[watches.size()];
            int count = 0;
            for (Watch watch : watches) {
                if (watch.refersTo(null)) {
                    serials[count++] = watch.serial;
                } else {
                    alive.add(watch);
                }
            }
            long[] unloaded = Arrays.copyOf(serials, count);
            watches = alive;
            watchesAfterSweep = alive.size();
            forgotten += count;
            return unloaded;
        }
    }

    private long[] value(JavaConstant constant) {
        if (constant == null) {
            return null;
        }
        JavaKind kind = constant.getJavaKind();
        return new long[] {kind.getStackKind().getTypeChar(), switch (kind) {
            case Object -> constant.isNull() ? NONE : id(constant);
            case Float -> Float.floatToRawIntBits(constant.asFloat());
            case Double -> Double.doubleToRawLongBits(constant.asDouble());
            case Boolean -> bit(constant.asBoolean());
            default -> constant.asLong();
        }};
    }

    long setting(String name) {
        return Settings.value(name);
    }

    long property(String name) {
        return id(Settings.property(name));
    }

    // Classes, fields and methods

    long[] describeClass(int id) {
        ResolvedJavaType type = type(id);
        Class<?> mirror = RUNTIME.getMirror(type);
        HotSpotResolvedObjectType klass = type instanceof HotSpotResolvedObjectType it ? it : null;
        return new long[] {
            id(type.getName()), type.getModifiers(), bit(mirror.getClassLoader() == null), bit(type.isLeaf()),
            bit(mirror.isHidden()), id(type.getSuperclass()), id(type.getComponentType()),
            klass == null || klass.hasFinalizer() ? 0 : klass.layoutHelper(),
            klass == null ? 0 : klass.superCheckOffset(),
        };
    }

    long[] describeField(int id) {
        HotSpotResolvedJavaField field = (HotSpotResolvedJavaField) thing(id);
        return new long[] {
            id(field.getDeclaringClass()), id(field.getName()), id(field.getType().getName()), field.getModifiers(),
            field.getOffset(), bit(field.isStable()),
        };
    }

    long[] describeMethod(int id) {
        HotSpotResolvedJavaMethod method = method(id);
        boolean hasCode = method.getCodeSize() > 0;
        boolean isCompiled = method.hasCompiledCode();
        History history = history(method);
        return new long[] {
            id(method.getDeclaringClass()), id(method.getName()), id(method.getSignature().toMethodDescriptor()),
            method.getModifiers(), history.serial, bit(hasCode),
            bit(isCompiled || hasCode && profile(id) instanceof HotSpotProfilingInfo),
            isCompiled ? history.codeBytes : NONE,
            bit(hasCode && method.shouldBeInlined()), bit(hasCode && !method.canBeInlined()),
            bit(method.isCallerSensitive()), bit(method.ignoredBySecurityStackWalk()),
            bit(method.isIntrinsicCandidate()), bit(method.hasReservedStackAccess()),
        };
    }

    long classNamed(int context, String descriptor) {
        ResolvedJavaType from = context == NONE ? META.lookupJavaType(Object.class) : type(context);
        JavaType type = RUNTIME.lookupType(descriptor, (HotSpotResolvedObjectType) from, context == NONE);
        return type instanceof ResolvedJavaType ? id(type) : NONE;
    }

    long arrayOf(int component) {
        return id(type(component).getArrayClass());
    }

    long isInitialized(int type) {
        return bit(type(type).isInitialized());
    }

    long isSubtype(int sub, int of) {
        return bit(type(of).isAssignableFrom(type(sub)));
    }

    long fieldAt(int type, int offset) {
        return id(type(type).findInstanceFieldWithOffset(offset, JavaKind.Void));
    }

    long fieldNamed(int type, String name) {
        for (ResolvedJavaField[] fields : List.of(type(type).getInstanceFields(false), type(type).getStaticFields())) {
            for (ResolvedJavaField field : fields) {
                if (field.getName().equals(name)) {
                    return id(field);
                }
            }
        }
        return NONE;
    }

    long select(int receiver, int declared) {
        ResolvedJavaMethod method = method(declared);
        if (type(receiver).isArray()) {
            return method.isAbstract() ? NONE : declared;
        }
        ResolvedJavaMethod target = type(receiver).resolveConcreteMethod(method, method.getDeclaringClass());
        return target == null || method.getDeclaringClass().isInterface() && !target.isPublic() ? NONE : id(target);
    }

    /** The target, and what to {@link #assume} for it. */
    long[] uniqueTarget(int receiver, int declared) {
        AssumptionResult<ResolvedJavaMethod> unique = type(receiver).findUniqueConcreteMethod(method(declared));
        return unique == null || unique.getResult().isAbstract() ? null : new long[] {id(unique.getResult()), id(unique)};
    }

    // Bytecode

    byte[] bytecode(int method) {
        return method(method).getCode();
    }

    /** The stack's and the locals' sizes, then each handler's start, end, target, and catch type's index and name. */
    long[] describeCode(int id) {
        ExceptionHandler[] handlers = method(id).getExceptionHandlers();
        long[] words = new long[2 + 5 * handlers.length];
        int at = 0;
        words[at++] = method(id).getMaxStackSize();
        words[at++] = method(id).getMaxLocals();
        for (ExceptionHandler handler : handlers) {
            words[at++] = handler.getStartBCI();
            words[at++] = handler.getEndBCI();
            words[at++] = handler.getHandlerBCI();
            words[at++] = handler.catchTypeCPI();
            words[at++] = handler.isCatchAll() ? NONE : id(handler.getCatchType().getName());
        }
        return words;
    }

    /** The file's name, then each line's first bytecode and number. */
    long[] describeSource(int id) {
        LineNumberTable table = method(id).getLineNumberTable();
        int[] starts = table == null ? new int[0] : table.getBcis();
        int[] lines = table == null ? starts : table.getLineNumbers();
        long[] words = new long[1 + 2 * starts.length];
        words[0] = id(method(id).getDeclaringClass().getSourceFileName());
        for (int row = 0; row < starts.length; row++) {
            words[1 + 2 * row] = starts[row];
            words[2 + 2 * row] = lines[row];
        }
        return words;
    }

    long moduleName(int type) {
        return id(RUNTIME.getMirror(type(type)).getModule().getName());
    }

    private ConstantPool pool(int method) {
        return method(method).getConstantPool();
    }

    long className(int method, int opcode, int index) {
        return id(pool(method).lookupReferencedType(index, opcode).getName());
    }

    /** The name and the descriptor that a field instruction or an invoke was written with. */
    long[] memberName(int method, int opcode, int index) {
        if (opcode < INVOKEVIRTUAL) {
            JavaField field = pool(method).lookupField(index, method(method), opcode);
            return new long[] {id(field.getName()), id(field.getType().getName())};
        }
        JavaMethod callee = pool(method).lookupMethod(index, opcode, method(method));
        Signature signature = callee.getSignature();
        int first = 0;
        int end = signature.getParameterCount(false);
        // A linked call site has become a call of a static adapter, which also takes the receiver and an appendix.
        if (callee instanceof ResolvedJavaMethod adapter && adapter.isStatic() && opcode != INVOKESTATIC) {
            first = opcode == INVOKEDYNAMIC ? 0 : 1;
            end -= pool(method).lookupAppendix(index, opcode) == null ? 0 : 1;
        }
        StringBuilder descriptor = new StringBuilder("(");
        for (int parameter = first; parameter < end; parameter++) {
            descriptor.append(signature.getParameterType(parameter, null).getName());
        }
        descriptor.append(')').append(signature.getReturnType(null).getName());
        return new long[] {id(callee.getName()), id(descriptor.toString())};
    }

    /** JVMCI finds any loaded class, whether or not the method may use it. */
    private boolean isAccessible(int method, ResolvedJavaType type) {
        Class<?> user = RUNTIME.getMirror(method(method).getDeclaringClass());
        Class<?> used = RUNTIME.getMirror(type.getElementalType());
        String name = used.getPackageName();
        return used.getClassLoader() == user.getClassLoader() && name.equals(user.getPackageName())
                || type.isPublic() && user.getModule().canRead(used.getModule())
                        && used.getModule().isExported(name, user.getModule());
    }

    long resolvedClass(int method, int opcode, int index) {
        JavaType type = pool(method).lookupReferencedType(index, opcode);
        return type instanceof ResolvedJavaType resolved && isAccessible(method, resolved) ? id(type) : NONE;
    }

    long resolvedField(int method, int opcode, int index) {
        JavaField field = pool(method).lookupField(index, method(method), opcode);
        return field instanceof ResolvedJavaField ? id(field) : NONE;
    }

    /** The method and its appendix. */
    long[] resolvedCallee(int method, int opcode, int index) {
        if (!(pool(method).lookupMethod(index, opcode, method(method)) instanceof ResolvedJavaMethod callee)) {
            return null;
        }
        boolean isAdapter = callee.isStatic() && opcode != INVOKESTATIC;
        return new long[] {id(callee), id(isAdapter ? pool(method).lookupAppendix(index, opcode) : null)};
    }

    long[] resolvedConstant(int method, int index) {
        Object constant = pool(method).lookupConstant(index, false);
        if (constant instanceof ResolvedJavaType type && isAccessible(method, type)) {
            return value(HEAP.asJavaClass(type));
        }
        return constant instanceof JavaConstant known ? value(known) : null;
    }

    // Objects

    long classOf(int object) {
        return id(object(object).getType());
    }

    long mirror(int type) {
        return id(HEAP.asJavaClass(type(type)));
    }

    long mirroredClass(int object) {
        return id(HEAP.asJavaType(object(object)));
    }

    long arrayLength(int object) {
        Integer length = HEAP.readArrayLength(object(object));
        return length == null ? NONE : length;
    }

    long[] fieldValue(int object, int id) {
        HotSpotResolvedJavaField field = (HotSpotResolvedJavaField) thing(id);
        boolean isThere = object == NONE ? field.isStatic() : field.isInObject(object(object));
        return isThere ? value(HEAP.readFieldValue(field, object == NONE ? null : object(object))) : null;
    }

    long[] element(int array, int index) {
        return value(HEAP.readArrayElement(object(array), index));
    }

    long handleTarget(int handle) {
        boolean isHandle = META.lookupJavaType(MethodHandle.class).isInstance(object(handle));
        return isHandle ? id(HEAP.getMethodHandleAccess().resolveInvokeBasicTarget(object(handle), true)) : NONE;
    }

    long memberTarget(int member) {
        boolean isMember = object(member).getType().getName().equals("Ljava/lang/invoke/MemberName;");
        return isMember ? id(HEAP.getMethodHandleAccess().resolveLinkToTarget(object(member))) : NONE;
    }

    /** The target, and what to {@link #assume} for it. */
    long[] callSiteTarget(int site) {
        Assumptions needed = new Assumptions();
        JavaConstant target = object(site).getCallSiteTarget(needed);
        return target == null || target.isNull()
                ? null
                : new long[] {id(target), id(new AssumptionResult<>(target, needed.toArray()))};
    }

    // Profiles

    private ProfilingInfo profile(int method) {
        ProfilingInfo profile = profiles.get(method);
        if (profile == null) {
            profile = method(method).getProfilingInfo();
            // The optimizer judges counts for itself.
            profile.setMature();
            profiles.put(method, profile);
        }
        return profile;
    }

    /** Times taken and not taken. */
    long[] branchProfile(int method, int bci) {
        double share = profile(method).getBranchTakenProbability(bci);
        int count = profile(method).getExecutionCount(bci);
        return share < 0 ? null : new long[] {times(share, count), times(1 - share, count)};
    }

    private static long times(double share, int count) {
        return (long) Math.ceil(share * count);
    }

    /** Times for each case, then for the default. */
    long[] switchProfile(int method, int bci) {
        double[] shares = profile(method).getSwitchProbabilities(bci);
        int count = profile(method).getExecutionCount(bci);
        long[] counts = shares == null ? null : new long[shares.length];
        for (int edge = 0; shares != null && edge < shares.length; edge++) {
            counts[edge] = times(shares[edge], count);
        }
        return counts;
    }

    /** Whether null was seen and the times for other classes, then each class and its times, most frequent first. */
    long[] typeProfile(int method, int bci) {
        JavaTypeProfile types = profile(method).getTypeProfile(bci);
        if (types == null) {
            return null;
        }
        int count = profile(method).getExecutionCount(bci);
        count = count >= 0 ? count : method(method).getProfilingInfo().isMature() ? MANY : types.getTypes().length;
        long[] words = new long[2 + 2 * types.getTypes().length];
        int at = 0;
        words[at++] = bit(types.getNullSeen() == TriState.TRUE);
        words[at++] = Math.round(types.getNotRecordedProbability() * count);
        for (JavaTypeProfile.ProfiledType row : types.getTypes()) {
            words[at++] = id(row.getType());
            words[at++] = times(row.getProbability(), count);
        }
        return words;
    }

    long hasThrown(int method, int bci) {
        return bit(profile(method).getExceptionSeen(bci) == TriState.TRUE);
    }

    // Results

    long assume(int result) {
        ((AssumptionResult<?>) thing(result)).recordTo(assumptions);
        return 0;
    }

    long installStub(String name, byte[] code, long[] description) {
        return new Installer(this, description).installStub(name, code);
    }

    long install(byte[] code, long[] description, int bytecodes) {
        new Installer(this, description).install(request, code, assumptions.toArray());
        this.bytecodes = bytecodes;
        if (request.getEntryBCI() < 0) {
            history(request.getMethod()).codeBytes = code.length;
        }
        return 0;
    }
}
