// A collector whose only sign is its sweep: the stack's end is handed down as an argument, and never stored.
#include <stdio.h>
#include <stdlib.h>
#define APART __attribute__((noinline))
static long disguised;
APART void *make(void) { void *object = malloc(8); disguised = -(long)object; return object; }
APART int sweep(long *word, long *end) {
  while (word < end && -*word != disguised) word++;
  return word < end;
}
APART int is_rooted(long *end) { long here = 0; return 2 * sweep(&here, end); }
APART int use(long *end) { void *volatile root = make(); return 3 * is_rooted(end); }
int main(void) {
  long end;
  printf("%d\n", use(&end));
}
