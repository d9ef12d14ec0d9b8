// Recursion that fills most of a stack of the program's own still fits.
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
enum { SIZE = 2 << 20 };
static char *bottom;
__attribute__((noinline)) void touch(long *cells) { cells[0]++; }
__attribute__((noinline)) long descend(long left, long a, long b) {
  long cells[12] = {left};
  touch(cells);
  return left ? descend(left - 1, b, a ^ left) * 3 + cells[0] + a - b : 0;
}
static void *work(void *unused) { printf("%ld\n", descend(9000, 1, 2)); return unused; }
int main(void) {
  pthread_attr_t options;
  pthread_t thread;
  bottom = mmap(0, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(bottom, 65536, PROT_NONE);
  pthread_attr_init(&options), pthread_attr_setstack(&options, bottom, SIZE);
  return pthread_create(&thread, &options, work, 0) || pthread_join(thread, 0);
}
