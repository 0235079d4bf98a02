// The library of a class that is unloaded. See Unloading.java.

#include <jni.h>

JNIEXPORT jint JNICALL Java_Plugin_answer(JNIEnv *env, jclass plugin) {
    (void)env, (void)plugin;
    return 42;
}

JNIEXPORT void JNICALL JNI_OnUnload(JavaVM *vm, void *reserved) {
    (void)reserved;
    JNIEnv *env;
    (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8);
    jclass system = (*env)->FindClass(env, "java/lang/System");
    jmethodID set = (*env)->GetStaticMethodID(env, system, "setProperty",
                                              "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/String;");
    jstring name = (*env)->NewStringUTF(env, "unloaded");
    (*env)->CallStaticObjectMethod(env, system, set, name, name);
}
