/* A program that embeds a VM, for Embedded.java: `host LIBJVM SCENARIO [VM OPTION...]`. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <jni.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(99)))

enum { FLUSH_TO_ZERO = 0x8040 };

static jint (*create_vm)(JavaVM **, JNIEnv **, JavaVMInitArgs *);
static jint (*created_vms)(JavaVM **, jsize, jsize *);
static jint (*default_arguments)(JavaVMInitArgs *);
static JavaVM *vm;
static JNIEnv *env;
static JavaVMOption options[16];
static int option_count;
static char printed[1024];
static sigjmp_buf after_fault;
static volatile sig_atomic_t interruptions;
static volatile long ticks;

static jint record(FILE *file, const char *format, va_list arguments) {
    return vsnprintf(printed + strlen(printed), sizeof printed - strlen(printed), format, arguments);
}

static void on_exit_hook(jint status) { printf("exit hook %d\n", status); }
static void on_abort_hook(void) { _exit(42); }
static void on_fault(int signal) { siglongjmp(after_fault, 1); }
static void on_interrupt(int signal) { interruptions++; }
static void JNICALL tick(JNIEnv *env, jclass class) { ticks++; }

static jint create_with(char *option, void *extra, jboolean ignore_unrecognized) {
    options[option_count] = (JavaVMOption){option, extra};
    JavaVMInitArgs arguments = {JNI_VERSION_1_8, option_count + (option != NULL), options, ignore_unrecognized};
    JavaVM *new_vm;
    JNIEnv *new_env;
    jint status = create_vm(&new_vm, &new_env, &arguments);
    if (status == JNI_OK) vm = new_vm, env = new_env;
    return status;
}

static jsize vm_count(void) {
    JavaVM *found = NULL;
    jsize count = -1;
    CHECK(created_vms(&found, 1, &count) == JNI_OK && (count == 0 || found == vm));
    return count;
}

static void call(JNIEnv *env, const char *method) {
    jclass class = (*env)->FindClass(env, "Embedded");
    if (class) (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, method, "()V"));
    if ((*env)->ExceptionCheck(env)) (*env)->ExceptionDescribe(env), _exit(98);
}

/* A key's destructor runs after those of thread-local variables. */
static void detach_at_end(void *own) {
    call(own, "format");
    CHECK((*vm)->DetachCurrentThread(vm) == JNI_OK);
}

static void *work_attached(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    JNIEnv *own;
    CHECK((*vm)->GetEnv(vm, (void **)&own, JNI_VERSION_1_8) == JNI_EDETACHED);
    CHECK((*vm)->AttachCurrentThread(vm, (void **)&own, NULL) == JNI_OK);
    call(own, "work");
    pthread_key_t key;
    CHECK(pthread_key_create(&key, detach_at_end) == 0 && pthread_setspecific(key, own) == 0);
    return NULL;
}

static void whole_life(void) {
    CHECK(default_arguments(&(JavaVMInitArgs){.version = JNI_VERSION_1_8}) == JNI_OK);
    CHECK(default_arguments(&(JavaVMInitArgs){.version = 0x7f0000}) == JNI_ERR);
    CHECK(vm_count() == 0);
    signal(SIGSEGV, on_fault);
    _mm_setcsr(_mm_getcsr() | FLUSH_TO_ZERO);
    CHECK(create_with("-Xunheard-of", NULL, JNI_TRUE) == JNI_OK && vm_count() == 1);
    CHECK(create_with(NULL, NULL, JNI_FALSE) == JNI_EEXIST);
    call(env, "work");
    CHECK((_mm_getcsr() & FLUSH_TO_ZERO) == FLUSH_TO_ZERO);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work_attached, NULL) == 0 && pthread_join(thread, NULL) == 0);
    if (!sigsetjmp(after_fault, 1)) {
        int *volatile nowhere = NULL;
        ticks = *nowhere;
        CHECK(!"the host's handler gets the host's faults");
    }

    JNINativeMethod method = {"tick", "()V", (void *)tick};
    CHECK((*env)->RegisterNatives(env, (*env)->FindClass(env, "Embedded"), &method, 1) == JNI_OK);
    call(env, "startThreads");
    CHECK((*vm)->DetachCurrentThread(vm) == JNI_OK && (*vm)->DestroyJavaVM(vm) == JNI_OK && vm_count() == 0);
    long last = ticks;
    usleep(30000);
    CHECK(last > 0 && ticks <= last + 1);
    CHECK((*vm)->AttachCurrentThread(vm, (void **)&env, NULL) == JNI_ERR);
    CHECK(create_with(NULL, NULL, JNI_FALSE) == JNI_ERR);
    CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
}

static void refusals(void) {
    options[option_count++] = (JavaVMOption){"vfprintf", (void *)record};
    CHECK(create_with("-Xunheard-of", NULL, JNI_FALSE) == JNI_ERR && strstr(printed, "option: -Xunheard-of"));
    CHECK(create_with("-jar", NULL, JNI_FALSE) == JNI_ERR && strstr(printed, "only the VM's options"));
    CHECK(create_with("-Xmx50%s", NULL, JNI_TRUE) == JNI_EINVAL && strstr(printed, "-Xmx50%s"));
    CHECK(create_vm(&vm, &env, &(JavaVMInitArgs){.version = JNI_VERSION_1_1}) == JNI_EVERSION);
    CHECK(create_with("--add-modules=java.sql", NULL, JNI_FALSE) == JNI_OK);
    CHECK((*env)->FindClass(env, "java/sql/Date"));
}

static void interrupt(int is_after_vm) {
    signal(SIGINT, on_interrupt);
    CHECK(create_with(is_after_vm ? NULL : "-Xrs", NULL, JNI_FALSE) == JNI_OK);
    CHECK(!is_after_vm || (*vm)->DestroyJavaVM(vm) == JNI_OK);
    raise(SIGINT);
    CHECK(interruptions == 1);
}

/* Parent and child each compile methods after the fork, and the parent then runs its own again. */
static void fork_and_go_on(void) {
    int ready[2], status;
    CHECK(create_with("-Xint", NULL, JNI_FALSE) == JNI_OK && pipe(ready) == 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(read(ready[0], &status, 1) == 1);
        call(env, "format");
        exit(0);
    }
    call(env, "work");
    CHECK(write(ready[1], "", 1) == 1 && waitpid(child, &status, 0) == child && status == 0);
    call(env, "work");
}

/* Grows the C heap to end `megabytes` from the start of memory, if it is not already beyond that. */
static void grow_heap(long megabytes) {
    long missing = (megabytes << 20) - (long)sbrk(0);
    CHECK(missing < 0 || sbrk(missing) != (void *)-1);
}

int main(int count, char **arguments) {
    void *library = dlopen(arguments[1], RTLD_NOW);
    CHECK(library);
    create_vm = dlsym(library, "JNI_CreateJavaVM");
    created_vms = dlsym(library, "JNI_GetCreatedJavaVMs");
    default_arguments = dlsym(library, "JNI_GetDefaultJavaVMInitArgs");
    for (int index = 3; index < count; index++) options[option_count++].optionString = arguments[index];

    const char *scenario = arguments[2];
    if (!strcmp(scenario, "life")) {
        whole_life();
    } else if (!strcmp(scenario, "refusals")) {
        refusals();
    } else if (!strcmp(scenario, "reduced-signals") || !strcmp(scenario, "signals-afterwards")) {
        interrupt(!strcmp(scenario, "signals-afterwards"));
    } else if (!strcmp(scenario, "fork")) {
        fork_and_go_on();
    } else if (!strcmp(scenario, "exit")) {
        CHECK(create_with("exit", (void *)on_exit_hook, JNI_FALSE) == JNI_OK);
        call(env, "exit");
    } else if (!strcmp(scenario, "abort")) {
        CHECK(create_with("abort", (void *)on_abort_hook, JNI_FALSE) == JNI_OK);
        (*env)->FatalError(env, "giving up");
    } else {
        grow_heap(atol(scenario));
        if (create_with(NULL, NULL, JNI_FALSE) != JNI_OK) return 1;
        /* The C library has to find memory elsewhere. */
        for (int block = 0; block < 1000; block++) CHECK(malloc(100000));
        call(env, "work");
    }
    puts("ok");
    return 0;
}
