// A header as vendors write them: variadic functions, long double, callbacks in structs, and one thing that cannot cross.
#include <stdarg.h>
#include <stddef.h>

struct job;
struct reporter { int (*report)(struct job *, int level, size_t offset); };
struct job { const char *name; struct reporter *reporter; int (*compare)(int, int); };

void start(struct job *job);
long run(struct job *job, long level);

// Each letter of `kinds` is `i` or `d`.
double total(const char *kinds, ...);
double total_of_list(const char *kinds, va_list rest);
double total_but_first(const char *kinds, ...);
long sum_to_zero(long first, ...);

long double halved(int times, long double value);
void halve_in_place(long double *value);
