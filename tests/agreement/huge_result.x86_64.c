// A struct of 800 kB that one call returns is an argument of the next.
#include <stdio.h>
#define APART __attribute__((noinline))
enum { COUNT = 100000 };
struct table { long cells[COUNT]; };
APART struct table make(long seed) { return (struct table){{[1] = seed, [COUNT - 1] = 5 * seed}}; }
APART long add_up(struct table table, int count) {
  volatile long total = 0;
  while (count--) total += table.cells[count];
  return total;
}
int main(int n) { printf("%ld\n", add_up(make(n), COUNT - 1 + n)); }
