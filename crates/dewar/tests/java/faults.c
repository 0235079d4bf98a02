/* The native half of Crashes.java. Each function is given 0. */

#include <signal.h>
#include <unistd.h>

static void leave(int signal) { _exit(42); }

void handle_faults(long unused) { signal(SIGSEGV, leave); }

void write_to(long address) { *(volatile int *) address = 1; }

void jump_to(long address) { ((void (*volatile)(void)) address)(); }

void trap(long unused) { __builtin_trap(); }

long recurse(long depth) {
    volatile char frame[200] = {0};
    return depth < 0 ? 0 : recurse(depth + 1) + frame[depth % 200];
}
