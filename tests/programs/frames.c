// Stack arguments, structs by value, variadic functions, and frames that are large, aligned or variable.
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#define APART __attribute__((noinline))

struct pair { long low, high; };
struct table { int cells[40]; };

APART long spread(long a, long b, long c, long d, long e, long f, long g, long h, int i, short j, long k) {
  return a - b + c - d + e - f + g * h + i * 100 + j * 1000 + k;
}
APART long forward(long a, long b, long c, long d, long e, long f, long g, long h, int i, short j, long k) {
  return spread(b, a, c, d, e, f, g, h, i + 1, j, k);
}
APART int cell(struct table table, int index) { return table.cells[index]; }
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
}
