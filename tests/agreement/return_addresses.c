// Each call has a return address of its own, through pointers and tail calls too.
#include <stdio.h>
#include <stdlib.h>
#define APART __attribute__((noinline))
static volatile int calls;
APART void *site(void) { calls++; return __builtin_return_address(0); }
APART void *passed_on(void) { calls++; return site(); }
APART int is_null(long a, long b, long c, long d, long e, long f, long g, long h, void *last) { calls++; return !last; }
APART int on_stack(void) { return 2 * is_null(1, 2, 3, 4, 5, 6, 7, 8, __builtin_return_address(0)); }
static void *(*volatile pointer)(void) = site;
static int compare(const void *a, const void *b) { calls = __builtin_return_address(0) != 0; return 0; }
int main(void) {
  void *looped[2], *direct = site(), *indirect = pointer(), *again = pointer(), *tail = passed_on(), *other = passed_on();
  for (volatile int i = 0; i < 2; i++) looped[i] = site();
  printf("%d\n", on_stack());
  qsort((int[]){1, 2}, 2, sizeof(int), compare);
  printf("%d %d %d %d %d %d\n", !direct, direct == indirect, indirect == again, tail == other, looped[0] == looped[1], calls);
}
