/* The native half of Foreign.java. */

#include <errno.h>
#include <pthread.h>

typedef struct { long first, second; } Longs;
typedef struct { double first, second; } Doubles;
typedef struct { double first; long second; } DoubleLong;
typedef struct { long first; double second; } LongDouble;
typedef struct { float values[3]; } Floats;
typedef struct { char values[3]; } Bytes;
typedef struct { long values[5]; } Large;

/* Each `next_` adds 1, 2, .. to its argument's parts. Each `through_` passes on its arguments and its result. */
#define THROUGH(Type) Type through_##Type(Type (*function)(Type), Type value) { return function(value); }
#define PAIR(Type) THROUGH(Type) Type next_##Type(Type pair) { return (Type){pair.first + 1, pair.second + 2}; }
#define ARRAY(Type, length) \
    THROUGH(Type) \
    Type next_##Type(Type array) { \
        for (int index = 0; index < length; index++) array.values[index] += index + 1; \
        return array; \
    }

PAIR(Longs) PAIR(Doubles) PAIR(DoubleLong) PAIR(LongDouble)
ARRAY(Floats, 3) ARRAY(Bytes, 3) ARRAY(Large, 5)
THROUGH(char) THROUGH(float)

/* More of both classes than there are registers. */
#define MANY int a, double b, long c, float d, char e, short f, unsigned short g, _Bool h, double i, double j, \
             double k, double l, double m, double n, float o, double p, int q, long r

double weigh(MANY) {
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l + 13 * m +
           14 * n + 15 * o + 16 * p + 17 * q + 18 * r;
}

double through_many(double (*function)(MANY), MANY) {
    return function(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r);
}

Doubles fail_with(int code) {
    errno = code;
    return (Doubles){code, -code};
}

/* The last pointers travel on the stack. */
void add_up(int *a, int *b, int *c, int *d, int *e, int *f, int *g, int *sum) {
    *sum = *a + *b + *c + *d + *e + *f + *g;
}

void call(void (*action)(void)) { action(); }

static void *call_twice(void *action) {
    call(action);
    call(action);
    return NULL;
}

void call_twice_on_new_thread(void (*action)(void)) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, call_twice, action) == 0) pthread_join(thread, NULL);
}

int control_word_after(void (*action)(void)) {
    unsigned short word;
    if (action) action();
    __asm__ volatile("fnstcw %0" : "=m"(word));
    return word;
}
