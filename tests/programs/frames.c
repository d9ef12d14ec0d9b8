// Stack arguments, structs by value, variadic functions, and frames that are large, aligned or variable.
#include <error.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#define APART __attribute__((noinline))

// Deep enough to overflow the stack if each lifted frame had a red zone.
#ifdef __x86_64__
enum { DEPTH = 60000 };
#else
enum { DEPTH = 6000 };
#endif

struct pair { long low, high; };
struct table { int cells[40]; };

APART long spread(long a, long b, long c, long d, long e, long f, long g, long h, int i, short j, long k) {
  return a - b + c - d + e - f + g * h + i * 100 + j * 1000 + k;
}
APART long forward(long a, long b, long c, long d, long e, long f, long g, long h, int i, short j, long k) {
  return spread(b, a, c, d, e, f, g, h, i + 1, j, k);
}
APART int cell(struct table table, int index) { return table.cells[index]; }
// Compilers fold these biases into the address, which then lies below the argument or among the locals.
APART int digit(struct table table, long c) { return table.cells[c - '0']; }
APART int near(struct table table, long c) {
  volatile char locals[200];
  return locals[c] = 1, table.cells[c - 20] + locals[c];
}
APART int either(struct table own, const struct table *other) {
  if (__builtin_expect(!other, 0)) putchar('-'), other = &own;
  return putchar('+'), other->cells[5];
}
// error() does not return here, so the compiler lets its pushes run on into the next block.
APART long checked(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
  if (a == 9) error(1, 0, "%ld %ld %ld %ld %ld %ld %ld", a, b, c, d, e, f, g);
  return putchar('='), i;
}
APART struct table squares(int scale) {
  struct table table = {{0}};
  for (int i = 0; i < 37; i++) table.cells[i] = scale * i * i;
  return table;
}
APART struct pair straddle(long a, long b, long c, long d, long e, long f, long g, struct pair p) {
  return (struct pair){p.high + a + b + c, p.low + d + e + f + g};
}
APART double blend(int count, ...) {
  va_list list;
  va_start(list, count);
  double sum = 0;
  while (count--) sum += va_arg(list, int), sum *= va_arg(list, double);
  va_end(list);
  return sum;
}
APART void fill(char *bytes, int n) { memset(bytes, n, n); }
APART int nested(int n) {
  char bytes[n + 1];
  fill(bytes, n + 1);
  return n ? nested(n - 1) + bytes[n] + (int)spread(1, 2, 3, 4, 5, 6, 7, 8, n, 1, bytes[0]) : bytes[0];
}
APART int large(int n) {
  char bytes[70000];
  fill(bytes + 69000, n);
  return bytes[69000 + n - 1];
}
APART double vast(int n) {
  char bytes[5 << 20];
  return fill(bytes, n), blend(1, bytes[0], 2.);
}
APART int deep(volatile int *above, int n) {
  volatile int here = *above + 1;
  return n ? deep(&here, n - 1) + (here & 1) : 0;
}
APART int aligned(void) {
  _Alignas(128) char bytes[128];
  char *volatile escaped = bytes;
  return (uintptr_t)escaped % 128;
}

int main(int argc, char **argv) {
  printf("%ld\n", forward(argc, 2, 3, 4, 5, 6, 7, 8, -9, -10, 11));
  printf("%d %d\n", cell(squares(argc + 1), 35 + argc), cell(squares(3), 38 + argc));
  struct pair p = straddle(1, 2, 3, 4, 5, 6, argc, (struct pair){1000, 2000});
  printf("%ld %ld\n", p.low, p.high);
  printf("%g\n", blend(10, 1, .5, 2, 2., 3, .5, 4, 2., 5, .5, 6, 2., 7, .5, 8, 2., 9, .5, argc, 3.));
  printf("%d %d %d\n", nested(9 * argc), large(77 * argc), aligned());
  struct table table = squares(argc);
  printf("%d %d %d %ld\n", digit(table, '2' + argc), near(table, 24 + argc), either(table, (void *)argv[1]), checked(argc, 2, 3, 4, 5, 6, 7, 8, 99));
  printf("%g %d\n", vast(argc + 2), deep(&argc, DEPTH));
}
