// The library. Its constructor and destructor show the order of all three files'.
#include <stdio.h>
#include <stdlib.h>
#include "shapes.h"
int depth(void);
int shared = 5, table[4] = {1, 2, 3, 4};
const char *const words[] = {"one", "two"};
__thread int theirs = 40;
static __thread long hidden = 7;
static __thread const char *label = "unset";

struct pair swapped(struct pair p) { return (struct pair){p.b, p.a}; }
struct pair same_pair(struct pair p) { return p; }
struct pair either_pair(struct pair p, int is_kept) { return is_kept ? p : (puts("dropped"), (struct pair){0, 0}); }
struct mixed scaled(struct mixed m, double by) { return (struct mixed){m.x * by, m.n + 1}; }
struct quad same_quad(struct quad q) { return q; }
struct large counted(long n) { return (struct large){{n, n + 1, n + 2, n + 3, n + 4, n + 5}}; }
long total(struct large l, int index) { return l.words[index] + l.words[5]; }
long many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) { return a + b * c - d + e * f - g + h * i - j; }
lanes doubled(lanes v) { return v + v; }
lanes same_lanes(lanes v) { return v; }
lanes through(lanes (*f)(lanes), lanes v) { return f(v); }
double weigh(double (*f)(double, float, long), double a, float b, long c) { return f(a, b, c); }
int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
void (*releaser(void))(void *) { return free; }
void give_up(int status) { exit(status); }
int hook(void) { return 1; }
int call_hook(void) { return hook() + depth(); }
int bump(void) { return printf("%s ", label), label = "set", shared++, table[2]++, ours++, theirs += ++hidden; }

double mean(int count, ...) {
  va_list rest;
  va_start(rest, count);
  double sum = 0;
  for (int i = 0; i < count; i++) sum += i % 2 ? va_arg(rest, int) : va_arg(rest, double);
  return sum / count;
}

static int chosen(void) { return 77; }
static int (*choose(void))(void) { return chosen; }
int picked(void) __attribute__((ifunc("choose")));

static void at_exit(void) { puts("shapes' exit handler"); }
__attribute__((constructor)) static void start(void) { printf("shapes starts at depth %d\n", depth()), atexit(at_exit); }
__attribute__((destructor)) static void finish(void) { puts("shapes finishes"); }
