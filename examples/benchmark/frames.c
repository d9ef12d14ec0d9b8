// Prints the bytes of stack that one level of each kind of recursion takes.
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#define APART __attribute__((noinline))
enum { LEVELS = 1000 };
static long deepest;
APART void note(char *local) { deepest = (long)local; }
APART long fixed(long n) { char word[40]; note(word); return n ? fixed(n - 1) ^ (long)word : 0; }
APART long sized(long n) { char word[n / LEVELS + 40]; note(word); return n ? sized(n - 1) ^ (long)word : 0; }
APART long jumping(long n) { jmp_buf back; note((char *)back); return !setjmp(back) && n ? jumping(n - 1) ^ n : 0; }
APART long variadic(long n, ...) {
  va_list list;
  va_start(list, n);
  note((char *)&list);
  return n ? variadic(n - 1, va_arg(list, long)) ^ (long)&list : 0;
}
#define SHOW(kind, ...) kind(0 __VA_ARGS__), top = deepest, kind(LEVELS __VA_ARGS__), printf(#kind " %ld\n", (top - deepest) / LEVELS)
int main(void) {
  long top;
  SHOW(fixed), SHOW(sized), SHOW(jumping), SHOW(variadic, , 1L);
}
