// Recursion through a variadic function takes little more stack than it did, with or without stack arguments.
#include <stdarg.h>
#include <stdio.h>
__attribute__((noinline)) long descend(long left, int count, ...) {
  va_list list;
  va_start(list, count);
  long total = 0;
  while (count--) total = 3 * total + va_arg(list, long);
  va_end(list);
  if (!left) return total;
  return total ^ 5 * (left % 1000 ? descend(left - 1, 1, total) : descend(left - 1, 9, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, total));
}
int main(void) { printf("%ld\n", descend(16000, 1, 7L)); }
