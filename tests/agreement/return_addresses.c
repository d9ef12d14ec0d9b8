// Each call has a return address of its own, through pointers and tail calls too.
#include <stdio.h>
#include <stdlib.h>
#define APART __attribute__((noinline))
static volatile int calls;
APART void *site(void) { calls++; return __builtin_return_address(0); }
APART void *passed_on(void) { calls++; return site(); }
static void *(*volatile pointer)(void) = site;
static int compare(const void *a, const void *b) { calls = __builtin_return_address(0) != 0; return 0; }
int main(void) {
  void *looped[2], *direct = site(), *indirect = pointer(), *again = pointer(), *tail = passed_on(), *other = passed_on();
  for (volatile int i = 0; i < 2; i++) looped[i] = site();
  qsort((int[]){1, 2}, 2, sizeof(int), compare);
  printf("%d %d %d %d %d %d\n", !direct, direct == indirect, indirect == again, tail == other, looped[0] == looped[1], calls);
}
