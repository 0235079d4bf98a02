/* The C side of Natives.java. */
#include <jni.h>

JNIEXPORT jint JNICALL Java_Natives_add(JNIEnv *env, jclass class, jint a, jint b) {
    (void)env, (void)class;
    return a + b;
}

JNIEXPORT jlong JNICALL Java_Natives_callBack(JNIEnv *env, jclass class, jint times) {
    jmethodID twice = (*env)->GetStaticMethodID(env, class, "twice", "(I)I");
    jlong sum = 0;
    for (jint i = 0; i < times && !(*env)->ExceptionCheck(env); i++) {
        sum += (*env)->CallStaticIntMethod(env, class, twice, i);
    }
    return sum;
}

JNIEXPORT jint JNICALL Java_Natives_inspect(JNIEnv *env, jobject self, jstring text, jintArray numbers) {
    static jfieldID count;
    if (!count) {
        count = (*env)->GetFieldID(env, (*env)->GetObjectClass(env, self), "count", "I");
    }
    jint first[4];
    (*env)->GetIntArrayRegion(env, numbers, 0, 4, first);
    const char *chars = (*env)->GetStringUTFChars(env, text, NULL);
    jint result = (*env)->GetIntField(env, self, count) + first[3] + chars[0];
    (*env)->ReleaseStringUTFChars(env, text, chars);
    return result;
}

JNIEXPORT int add(int a, int b) {
    return a + b;
}

JNIEXPORT long call_back(int (*function)(int), int times) {
    long sum = 0;
    for (int i = 0; i < times; i++) {
        sum += function(i);
    }
    return sum;
}
