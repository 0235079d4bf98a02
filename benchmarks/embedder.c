/* `embedder LIBJVM -cp PATH CLASS`: runs a main class through the Invocation API. */
#include <dlfcn.h>
#include <jni.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *library = argc == 5 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!library) {
        fprintf(stderr, "%s\n", argc == 5 ? dlerror() : "usage: embedder LIBJVM -cp PATH CLASS");
        return 2;
    }
    jint (*create)(JavaVM **, JNIEnv **, JavaVMInitArgs *) = dlsym(library, "JNI_CreateJavaVM");
    char class_path[4096];
    snprintf(class_path, sizeof class_path, "-Djava.class.path=%s", argv[3]);
    JavaVMOption option = {.optionString = class_path};
    JavaVMInitArgs args = {.version = JNI_VERSION_21, .nOptions = 1, .options = &option};
    JavaVM *vm;
    JNIEnv *env;
    if (create(&vm, &env, &args) != JNI_OK) {
        return 1;
    }
    jclass class = (*env)->FindClass(env, argv[4]);
    jobject none = (*env)->NewObjectArray(env, 0, (*env)->FindClass(env, "java/lang/String"), NULL);
    (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "main", "([Ljava/lang/String;)V"), none);
    return (*env)->ExceptionCheck(env) || (*vm)->DestroyJavaVM(vm) != JNI_OK;
}
