// A conservative collector finds pointers in every kind of frame between its own and the thread's first.
#include <alloca.h>
#include <stdarg.h>
#include <stdio.h>
#define APART __attribute__((noinline))
static char objects[4][64];
static char *volatile *oldest;
static volatile int count = 9;
APART void scan(void) {
  char *volatile here = 0;
  int found = 0;
  for (char *volatile *word = &here; word < oldest; word++)
    for (int i = 0; i < 4; i++) found |= (*word == objects[i] + 17) << i;
  printf("%x\n", found);
}
APART void aligned(void) { _Alignas(128) char *volatile root = objects[3] + 17; scan(); root = 0; }
APART void variadic(int n, ...) { va_list list; va_start(list, n); char *volatile root = va_arg(list, char *) + 17; aligned(); root = 0; }
APART void allocated(void) { char *volatile *roots = alloca(8 * count); roots[4] = objects[1] + 17; variadic(1, objects[2]); roots[4] = 0; }
APART void sized(void) { char *volatile roots[count]; roots[count - 1] = objects[0] + 17; allocated(); roots[0] = 0; }
int main(void) { char *volatile first = 0; oldest = &first; sized(); return !!first; }
