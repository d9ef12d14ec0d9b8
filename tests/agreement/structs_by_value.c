// Structs on the stack, indexed from outside themselves, changed in place, and aligned beyond the stack.
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#define APART __attribute__((noinline))
struct table { short cells[200]; };
struct block { _Alignas(32) double lanes[4]; };
APART int from_year(struct table table, long year) { table.cells[year - 1900] += 7; return table.cells[year - 1900] + table.cells[199]; }
APART int is_aligned(long a, long b, long c, long d, long e, long f, long g, struct block block) {
  void *volatile address = &block;
  return (uintptr_t)address % 16 + (int)block.lanes[g];
}
APART double last_lane(int words, ...) {
  va_list list;
  va_start(list, words);
  while (words--) va_arg(list, long);
  return va_arg(list, struct block).lanes[3];
}
int main(int argc, char **argv) {
  struct table table;
  struct block block = {{1, 2, 3, 4.5}};
  for (int i = 0; i < 200; i++) table.cells[i] = i * argc;
  printf("%d %d\n", from_year(table, 1950 + argc), from_year(table, 1950 + argc));
  printf("%d %g %g\n", is_aligned(1, 2, 3, 4, 5, 6, argc, block), last_lane(0, block), last_lane(8, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, block));
}
