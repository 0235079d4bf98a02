/* The native half of NativeEdges.java. */

#include <jni.h>
#include <string.h>
#include <xmmintrin.h>

#define JNI(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define CHECK(condition) if (!(condition)) return __LINE__
#define NATIVE(type, name, ...) JNIEXPORT type JNICALL Java_NativeEdges_##name(JNIEnv *env, jobject self, ##__VA_ARGS__)

enum { FLUSH_TO_ZERO = 0x8040 };

/* Whether an exception of that class was pending. */
static int threw(JNIEnv *env, const char *class) {
    jthrowable exception = JNI(ExceptionOccurred);
    JNI(ExceptionClear);
    return exception && JNI(IsInstanceOf, exception, JNI(FindClass, class));
}

static void run(JNIEnv *env, jobject action) {
    JNI(CallVoidMethod, action, JNI(GetMethodID, JNI(FindClass, "java/lang/Runnable"), "run", "()V"));
}

NATIVE(jint, checkLookups, jobject child) {
    jclass class = JNI(GetObjectClass, child), parent = JNI(GetSuperclass, class);
    jclass string = JNI(FindClass, "java/lang/String"), integers = JNI(FindClass, "[I");
    CHECK(JNI(IsSameObject, string, JNI(FindClass, "Ljava/lang/String;")));
    CHECK(!JNI(FindClass, "java.lang.String") && threw(env, "java/lang/NoClassDefFoundError"));
    CHECK(!JNI(FindClass, "[LAbsent;") && threw(env, "java/lang/NoClassDefFoundError"));
    CHECK(!JNI(FindClass, "") && threw(env, "java/lang/NoClassDefFoundError"));
    CHECK(!JNI(GetMethodID, class, "<init>", "(I)V") && threw(env, "java/lang/NoSuchMethodError"));
    CHECK(!JNI(GetStaticMethodID, class, "name", "()Ljava/lang/String;") && threw(env, "java/lang/NoSuchMethodError"));
    CHECK(!JNI(GetFieldID, integers, "length", "I") && threw(env, "java/lang/NoSuchFieldError"));
    CHECK(JNI(GetMethodID, integers, "hashCode", "()I"));
    CHECK(JNI(GetMethodID, JNI(FindClass, "java/util/ArrayList"), "stream", "()Ljava/util/stream/Stream;"));
    CHECK(JNI(GetMethodID, JNI(FindClass, "java/lang/Runnable"), "toString", "()Ljava/lang/String;"));
    CHECK(!JNI(AllocObject, JNI(FindClass, "java/lang/Number")) && threw(env, "java/lang/InstantiationException"));
    CHECK(!JNI(NewIntArray, -1) && threw(env, "java/lang/NegativeArraySizeException"));
    CHECK(JNI(MonitorExit, child) < 0 && threw(env, "java/lang/IllegalMonitorStateException"));

    jmethodID name = JNI(GetMethodID, parent, "name", "()Ljava/lang/String;");
    CHECK(JNI(GetStringLength, JNI(CallObjectMethod, child, name)) == strlen("child"));
    CHECK(JNI(GetStringLength, JNI(CallNonvirtualObjectMethod, child, parent, name)) == strlen("parent"));
    CHECK(JNI(FromReflectedMethod, JNI(ToReflectedMethod, parent, name, JNI_FALSE)) == name);
    jobject text = JNI(NewObject, string, JNI(GetMethodID, string, "<init>", "([B)V"), JNI(NewByteArray, 3));
    CHECK(JNI(GetStringLength, text) == 3);
    return 0;
}

NATIVE(jint, checkReferences, jobject object) {
    jobject global = JNI(NewGlobalRef, object);
    JNI(DeleteGlobalRef, global);
    CHECK(JNI(NewGlobalRef, NULL) == NULL && JNI(NewWeakGlobalRef, NULL) == NULL && JNI(NewLocalRef, NULL) == NULL);
    CHECK(JNI(GetObjectRefType, JNI(GetObjectClass, object)) == JNILocalRefType);
    for (int round = 0; round < 3; round++) {
        CHECK(JNI(PushLocalFrame, 4) == JNI_OK && JNI(PushLocalFrame, 0) == JNI_OK);
        jobject inner = JNI(PopLocalFrame, JNI(NewLocalRef, object));
        CHECK(JNI(IsSameObject, JNI(PopLocalFrame, inner), object));
    }
    CHECK(JNI(PushLocalFrame, -1) < 0);
    JNI(ExceptionClear);
    return 0;
}

NATIVE(jint, checkText, jstring latin, jstring wide) {
    char bytes[8] = "???????";
    jchar units[2] = {0};
    CHECK(JNI(GetStringUTFLength, latin) == 5 && JNI(GetStringUTFLengthAsLong, wide) == 4);
    JNI(GetStringUTFRegion, latin, 1, 2, bytes);
    CHECK(!strcmp(bytes, "\xc0\x80\xc3\xa9"));
    JNI(GetStringUTFRegion, latin, 0, 1, bytes);
    CHECK(!strcmp(bytes, "a"));
    JNI(GetStringRegion, latin, 2, 1, units);
    JNI(GetStringRegion, wide, 1, 1, units + 1);
    CHECK(units[0] == 0xe9 && units[1] == 'x');
    JNI(GetStringRegion, wide, 1, 2, units);
    CHECK(threw(env, "java/lang/StringIndexOutOfBoundsException"));
    const jchar *critical = JNI(GetStringCritical, wide, NULL);
    jchar first = critical[0];
    JNI(ReleaseStringCritical, wide, critical);
    CHECK(first == 0x20ac && JNI(GetStringLength, JNI(NewString, NULL, 0)) == 0);
    return 0;
}

NATIVE(void, flushToZero, jobject action) {
    _mm_setcsr(_mm_getcsr() | FLUSH_TO_ZERO);
    run(env, action);
    if ((_mm_getcsr() & FLUSH_TO_ZERO) != FLUSH_TO_ZERO) JNI(FatalError, "the caller's mode was not put back");
}

/* These two leave more in the result's register than their Java types hold. */
NATIVE(jint, truth, jint bits) { return bits; }
NATIVE(jint, character, jint bits) { return bits; }

NATIVE(jobject, pick, jint index, jobject a, jobject b, jobject c, jobject d, jobject e, jobject f, jobject g) {
    return (jobject[]){a, b, c, d, e, f, g}[index];
}

NATIVE(jobject, whileLocked, jobject action) {
    run(env, action);
    return NULL;
}

/* JNI forbids this, and careless libraries do it. */
NATIVE(void, runWhileThrowing, jobject action) {
    jmethodID method = JNI(GetMethodID, JNI(GetObjectClass, action), "run", "()V");
    JNI(ThrowNew, JNI(FindClass, "java/lang/ArithmeticException"), NULL);
    JNI(CallVoidMethod, action, method);
}

NATIVE(void, deleteReceiver) { JNI(DeleteLocalRef, self); }

static jint JNICALL one(JNIEnv *env, jclass class) { return 1; }
static jint JNICALL two(JNIEnv *env, jclass class) { return 2; }

NATIVE(void, rebind, jint version) {
    JNINativeMethod method = {"rebound", "()I", version == 1 ? (void *)one : (void *)two};
    if (version) JNI(RegisterNatives, self, &method, 1); else JNI(UnregisterNatives, self);
}

NATIVE(jboolean, holdCritical, jintArray numbers) {
    volatile jint *outer = JNI(GetPrimitiveArrayCritical, numbers, NULL);
    for (int step = 0; step < 200; step++) *outer ^= 0x100;
    jint *inner = JNI(GetPrimitiveArrayCritical, numbers, NULL);
    ++*outer;
    JNI(ReleasePrimitiveArrayCritical, numbers, inner, 0);
    JNI(ReleasePrimitiveArrayCritical, numbers, (void *)outer, 0);
    return inner == outer;
}

NATIVE(jboolean, keepsReading, jobject box, jint value) {
    jfieldID field = JNI(GetFieldID, JNI(GetObjectClass, box), "value", "I");
    for (int step = 0; step < 200; step++) {
        if (JNI(GetIntField, box, field) != value) return JNI_FALSE;
    }
    return JNI_TRUE;
}
