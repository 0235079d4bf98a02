/* The native half of Natives.java and FloatUnits.java. */

#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static JavaVM *vm;

static jint JNICALL negate(JNIEnv *env, jclass class, jint value) { return -value; }

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *loading, void *reserved) {
    JNIEnv *env;
    vm = loading;
    if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8) != JNI_OK) return JNI_ERR;
    JNINativeMethod method = {"registered", "(I)I", (void *)negate};
    if ((*env)->RegisterNatives(env, (*env)->FindClass(env, "Natives"), &method, 1) != JNI_OK) return JNI_ERR;
    return JNI_VERSION_1_8;
}

JNIEXPORT jint JNICALL Java_Natives_add__II(JNIEnv *env, jclass class, jint a, jint b) { return a + b; }

JNIEXPORT jlong JNICALL Java_Natives_add__JJ(JNIEnv *env, jclass class, jlong a, jlong b) { return a + b; }

/* Optimized, this leaves the upper bits of the result register as they were. */
JNIEXPORT jbyte JNICALL Java_Natives_narrow(JNIEnv *env, jclass class, jint value) { return (jbyte)value; }

JNIEXPORT jdouble JNICALL Java_Natives_spill(JNIEnv *env, jclass class, jint a, jlong b, jfloat c, jdouble d, jbyte e,
                                             jchar f, jshort g, jboolean h, jstring i, jdouble j, jdouble k, jdouble l,
                                             jdouble m, jdouble n, jdouble o, jfloat p, jint q, jobject r) {
    int right = b == 1LL << 40 && c == 3 && d == 4 && e == -5 && f == 0xFFFF && g == -7 && h == JNI_TRUE &&
                (*env)->GetStringLength(env, i) == 4 && j == 10 && k == 11 && l == 12 && m == 13 && n == 14 &&
                o == 15 && p == 16 && q == 17 && r == NULL;
    return right ? a + 0.5 : -1;
}

JNIEXPORT jboolean JNICALL Java_Natives_updateFields(JNIEnv *env, jobject this) {
    jclass class = (*env)->GetObjectClass(env, this);
    jfieldID field = (*env)->GetFieldID(env, class, "field", "J");
    (*env)->SetLongField(env, this, field, (*env)->GetLongField(env, this, field) + 1);
    (*env)->SetObjectField(env, this, (*env)->GetFieldID(env, class, "text", "Ljava/lang/String;"), NULL);
    jfieldID shared = (*env)->GetStaticFieldID(env, class, "staticField", "D");
    (*env)->SetStaticDoubleField(env, class, shared, (*env)->GetStaticDoubleField(env, class, shared) * 2);
    return (*env)->CallBooleanMethod(env, this, (*env)->GetMethodID(env, class, "isLocked", "()Z"));
}

JNIEXPORT jstring JNICALL Java_Natives_strings(JNIEnv *env, jclass class, jstring text) {
    const char *modified = (*env)->GetStringUTFChars(env, text, NULL);
    int right = strcmp(modified, "\xC0\x80\xC3\xA9\xED\xA0\xBD\xED\xB8\x80") == 0;
    char second[8] = {0}, joined[32];
    (*env)->GetStringUTFRegion(env, text, 1, 1, second);
    snprintf(joined, sizeof joined, "%s|%s", modified, second);
    (*env)->ReleaseStringUTFChars(env, text, modified);

    const jchar *units = (*env)->GetStringCritical(env, text, NULL);
    right = right && units[1] == 0xE9 && units[3] == 0xDE00;
    (*env)->ReleaseStringCritical(env, text, units);
    return right && (*env)->GetStringUTFLength(env, text) == 10 ? (*env)->NewStringUTF(env, joined) : NULL;
}

JNIEXPORT jintArray JNICALL Java_Natives_arrays(JNIEnv *env, jclass class, jintArray numbers, jobjectArray objects) {
    jint *elements = (*env)->GetIntArrayElements(env, numbers, NULL);
    elements[0] = -1;
    (*env)->ReleaseIntArrayElements(env, numbers, elements, 0);
    elements = (*env)->GetPrimitiveArrayCritical(env, numbers, NULL);
    elements[1] *= 10;
    (*env)->ReleasePrimitiveArrayCritical(env, numbers, elements, 0);
    (*env)->SetObjectArrayElement(env, objects, 1, (*env)->GetObjectArrayElement(env, objects, 0));

    jint tail[2];
    (*env)->GetIntArrayRegion(env, numbers, (*env)->GetArrayLength(env, numbers) - 2, 2, tail);
    jintArray result = (*env)->NewIntArray(env, 2);
    (*env)->SetIntArrayRegion(env, result, 0, 2, tail);
    return result;
}

JNIEXPORT jdouble JNICALL Java_Natives_callBack(JNIEnv *env, jobject this) {
    jclass class = (*env)->GetObjectClass(env, this);
    jmethodID target = (*env)->GetMethodID(env, class, "target", "(BCIJFDLjava/lang/String;)D");
    jstring g = (*env)->NewStringUTF(env, "g");
    jvalue values[] = {{.b = -1}, {.c = 0xFFFF}, {.i = 3}, {.j = 1LL << 40}, {.f = 0.5f}, {.d = 0.25}, {.l = g}};
    return (*env)->CallDoubleMethod(env, this, target, -1, 0xFFFF, 3, 1LL << 40, 0.5f, 0.25, g) +
           (*env)->CallNonvirtualDoubleMethod(env, this, class, target, -1, 0xFFFF, 3, 1LL << 40, 0.5f, 0.25, g) +
           (*env)->CallDoubleMethodA(env, this, target, values);
}

JNIEXPORT jobject JNICALL Java_Natives_construct(JNIEnv *env, jclass class) {
    jmethodID constructor = (*env)->GetMethodID(env, class, "<init>", "(Ljava/lang/String;)V");
    return (*env)->NewObject(env, class, constructor, (*env)->NewStringUTF(env, "made"));
}

static void run(JNIEnv *env, jobject runnable) {
    jmethodID method = (*env)->GetMethodID(env, (*env)->FindClass(env, "java/lang/Runnable"), "run", "()V");
    (*env)->CallVoidMethod(env, runnable, method);
}

static int catches(JNIEnv *env, const char *class) {
    jthrowable thrown = (*env)->ExceptionOccurred(env);
    (*env)->ExceptionClear(env);
    return thrown != NULL && (*env)->IsInstanceOf(env, thrown, (*env)->FindClass(env, class));
}

JNIEXPORT void JNICALL Java_Natives_exceptions(JNIEnv *env, jclass class, jobject thrower) {
    run(env, thrower);
    if (!catches(env, "java/lang/AssertionError")) return;
    if ((*env)->FindClass(env, "no/Such") != NULL || !catches(env, "java/lang/NoClassDefFoundError")) return;
    if ((*env)->GetMethodID(env, class, "absent", "()V") != NULL || !catches(env, "java/lang/NoSuchMethodError"))
        return;
    (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/IllegalStateException"), "caught all three");
}

JNIEXPORT jboolean JNICALL Java_Natives_references(JNIEnv *env, jclass class, jobject object) {
    jobject global = (*env)->NewGlobalRef(env, object);
    jweak alive = (*env)->NewWeakGlobalRef(env, object);

    (*env)->PushLocalFrame(env, 2000);
    jweak dead = (*env)->NewWeakGlobalRef(env, (*env)->NewByteArray(env, 1));
    jstring last = NULL;
    for (int count = 0; count < 1000; count++) last = (*env)->NewStringUTF(env, "local");
    last = (*env)->PopLocalFrame(env, last);

    jclass system = (*env)->FindClass(env, "java/lang/System");
    (*env)->CallStaticVoidMethod(env, system, (*env)->GetStaticMethodID(env, system, "gc", "()V"));
    int right = (*env)->IsSameObject(env, global, object) && (*env)->IsSameObject(env, alive, object) &&
                (*env)->IsSameObject(env, dead, NULL) && (*env)->GetStringLength(env, last) == 5 &&
                (*env)->GetObjectRefType(env, global) == JNIGlobalRefType &&
                (*env)->MonitorEnter(env, global) == JNI_OK && (*env)->MonitorExit(env, object) == JNI_OK;
    (*env)->DeleteGlobalRef(env, global);
    (*env)->DeleteWeakGlobalRef(env, alive);
    (*env)->DeleteWeakGlobalRef(env, dead);
    return right;
}

/* Never deletes its newest reference, as in walking a linked list. */
JNIEXPORT jboolean JNICALL Java_Natives_handOverHand(JNIEnv *env, jclass class, jobject object, jint steps) {
    jobject current = (*env)->NewLocalRef(env, object);
    while (steps-- > 0) {
        jobject next = (*env)->NewLocalRef(env, current);
        (*env)->DeleteLocalRef(env, current);
        current = next;
    }
    return (*env)->IsSameObject(env, current, object);
}

/* The innermost call does not pop its frame, which must not disturb those of its callers. */
JNIEXPORT jboolean JNICALL Java_Natives_leaveFrameOpen(JNIEnv *env, jclass class, jint depth) {
    (*env)->PushLocalFrame(env, 4);
    jstring kept = (*env)->NewStringUTF(env, "kept");
    if (depth == 0) return JNI_TRUE;
    jmethodID again = (*env)->GetStaticMethodID(env, class, "leaveFrameOpen", "(I)Z");
    jboolean inner = (*env)->CallStaticBooleanMethod(env, class, again, depth - 1);
    kept = (*env)->PopLocalFrame(env, kept);
    (*env)->NewStringUTF(env, "another");
    return inner && (*env)->GetStringLength(env, kept) == 4;
}

JNIEXPORT jint JNICALL Java_Natives_sumBuffer(JNIEnv *env, jclass class, jobject buffer) {
    jobject view = (*env)->NewDirectByteBuffer(env, (*env)->GetDirectBufferAddress(env, buffer), 3);
    const jbyte *bytes = (*env)->GetDirectBufferAddress(env, view);
    jint sum = 0;
    for (jlong index = 0; index < (*env)->GetDirectBufferCapacity(env, view); index++) sum += bytes[index];
    return sum;
}

static void *attach_and_run(void *runnable) {
    JNIEnv *env;
    JavaVMAttachArgs arguments = {JNI_VERSION_1_8, "attached", NULL};
    if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8) != JNI_EDETACHED) return NULL;
    if ((*vm)->AttachCurrentThread(vm, (void **)&env, &arguments) != JNI_OK) return NULL;
    run(env, runnable);
    return (*vm)->DetachCurrentThread(vm) == JNI_OK ? runnable : NULL;
}

JNIEXPORT jboolean JNICALL Java_Natives_runOnNativeThread(JNIEnv *env, jclass class, jobject action) {
    jobject global = (*env)->NewGlobalRef(env, action);
    pthread_t thread;
    void *result = NULL;
    if (pthread_create(&thread, NULL, attach_and_run, global) == 0) pthread_join(thread, &result);
    (*env)->DeleteGlobalRef(env, global);
    return result != NULL;
}

JNIEXPORT void JNICALL Java_Natives_runThroughC(JNIEnv *env, jclass class, jobject action) { run(env, action); }

JNIEXPORT jint JNICALL Java_FloatUnits_controlWord(JNIEnv *env, jclass class) {
    unsigned short word;
    __asm__ volatile("fnstcw %0" : "=m"(word));
    return word;
}

JNIEXPORT void JNICALL Java_FloatUnits_setControlWord(JNIEnv *env, jclass class, jint word) {
    unsigned short narrow = (unsigned short)word;
    __asm__ volatile("fldcw %0" : : "m"(narrow));
}

JNIEXPORT jint JNICALL Java_FloatUnits_callBackWith(JNIEnv *env, jclass class, jint word, jobject action) {
    jint before = Java_FloatUnits_controlWord(env, class);
    Java_FloatUnits_setControlWord(env, class, word);
    run(env, action);
    jint after = Java_FloatUnits_controlWord(env, class);
    Java_FloatUnits_setControlWord(env, class, before);
    return after;
}

JNIEXPORT jint JNICALL Java_FloatUnits_takeFlags(JNIEnv *env, jclass class) {
    unsigned short status;
    __asm__ volatile("fnstsw %0; fnclex" : "=m"(status));
    return status & 0x3F;
}

JNIEXPORT jint JNICALL Java_Agents_00024Wrapped_twice(JNIEnv *env, jclass type, jint value) {
    return 2 * value;
}

JNIEXPORT void JNICALL Java_Agents_00024Wrapped_registerNegationAsTwice(JNIEnv *env, jclass type) {
    JNINativeMethod method = {"twice", "(I)I", (void *)negate};
    (*env)->RegisterNatives(env, type, &method, 1);
}
