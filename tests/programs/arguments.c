// Values that reach their use without any instruction touching them, where a signature could lose them.
#include <stdarg.h>
#include <stdio.h>

#define APART __attribute__((noinline))

struct maybe { long has, value; };
struct pair { double x, y; };

APART long same_long(long x) { return x; }
APART double same_double(double x) { return x; }
APART struct maybe same_maybe(struct maybe x) { return x; }
APART struct pair same_pair(struct pair x) { return x; }
APART int at_least(int x, int least) { return x < least ? least : x; }
long (*volatile long_pointer)(long) = same_long;
double (*volatile double_pointer)(double) = same_double;
struct maybe (*volatile maybe_pointer)(struct maybe) = same_maybe;
struct pair (*volatile pair_pointer)(struct pair) = same_pair;
int (*volatile int_pointer)(int, int) = at_least;

// Each letter of `kinds` takes one argument.
APART double total(const char *kinds, ...) {
  va_list list;
  va_start(list, kinds);
  double sum = 0;
  for (; *kinds; kinds++) sum = 2 * sum + (*kinds == 'd' ? va_arg(list, double) : va_arg(list, long));
  va_end(list);
  return sum;
}
double (*volatile total_pointer)(const char *, ...) = total;

volatile int calls;
static APART void count(void) { calls++; }

APART double forwards(const char *kinds, long a, long b, double c, double d) { return total(kinds, a, b, c, d) + 1; }
APART double forwards_late(const char *kinds, long a, long b, double c) {
  count();
  return total(kinds, a, b, c) + 1;
}
APART double forwards_result(double x) { return total("d", same_double(x)) + 1; }
APART double forwards_maybe(struct maybe x) { return x.has ? total("l", x.value) : 0; }
APART void prints(const char *format, long a, double b) { printf(format, a, b); }

APART struct maybe parse(const char *text) {
  struct maybe found;
  found.has = *text == '+';
  if (found.has) found.value = text[1];
  else puts(text);
  return found;
}

APART int narrow(signed char a, unsigned short b, float c, long d) { return a + b + (int)c + (int)(d >> 40); }

int main(int argc, char **argv) {
  struct maybe some = maybe_pointer((struct maybe){argc, 7});
  struct pair point = pair_pointer((struct pair){1.5, argc + 0.25});
  printf("%ld %g %ld %ld %g %g\n", long_pointer(41 + argc), double_pointer(2.5), some.has, some.value, point.x, point.y);
  printf("%d %d %g\n", int_pointer(9, argc), int_pointer(-9, argc), total_pointer("dld", 0.5, 3L, 8.0));
  printf("%g %g %g\n", forwards("lldd", 1, 2, 3.5, 4.25), forwards_late("lld", 5, 6, 0.75), forwards_result(argc + 0.5));
  printf("%g %g\n", forwards_maybe(parse("+a")), forwards_maybe(parse("none")));
  prints(argc ? "%ld %g\n" : argv[0], -3, 0.125);
  printf("%d\n", narrow(-argc, 65535, 3.5f, 5L << 40));
  printf("%hhd %*.*f %zu %c %s %d %d %d %lld %g %g %g %g %g %g %g %g %g%%\n", 300, 8, argc, 2.25, sizeof some, 'x', "y", -1, -2, -3,
         1LL << 40, 1., 2., 3., 4., 5., 6., 7., 8., 9.);
  int whole;
  double part;
  int n_read = sscanf("3 4 0.5", "%*d %d %lf", &whole, &part);
  printf("%2$d %1$d %3$g\n", n_read, whole, part);
}
