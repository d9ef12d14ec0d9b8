// Recursion moves four pointers into a struct that holds a frame's address. There are too many ways to follow them all.
#include <stdio.h>
struct rows { long a[8], b[8], c[8], d[8], *total; };
__attribute__((noinline)) long mix(long *a, long *b, long *c, long *d, int left) {
  if (left <= 0) return *a + *b + *c + *d;
  return mix(a + 1, b, c, d, left - 1) ^ 3 * mix(a, b + 1, c, d, left - 2) ^ 5 * mix(a, b, c + 1, d, left - 3) ^ 7 * mix(a, b, c, d + 1, left - 3);
}
__attribute__((noinline)) void add_to(long *total) {
  struct rows rows = {{1, 2, 3}, {4, 5}, {6, 7}, {8, 9}, total};
  long mixed = mix(rows.a, rows.b, rows.c, rows.d, 4);
  *((volatile struct rows *)&rows)->total += mixed;
}
int main(void) {
  long total = 1;
  add_to(&total);
  printf("%ld\n", total);
}
