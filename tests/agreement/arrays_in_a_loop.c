// Each turn gives back its array, so a later deep call finds the stack as large as ever.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
static volatile int wide = 700 << 10;
__attribute__((noinline)) long total(const char *bytes, int count) { return bytes[0] + bytes[count - 1]; }
__attribute__((noinline)) long deep(int levels) { volatile char page[4096]; page[0] = 1; return levels ? deep(levels - 1) + page[0] : 0; }
static void *work(void *unused) {
  long sum = 0;
  for (int turn = 1; turn < 50; turn++) {
    char bytes[wide - 1000 * turn];
    sum += total(memset(bytes, turn, sizeof bytes), sizeof bytes);
  }
  printf("%ld %ld\n", sum, deep(220));
  return unused;
}
int main(void) {
  pthread_attr_t options;
  pthread_t thread;
  pthread_attr_init(&options), pthread_attr_setstacksize(&options, 1 << 20);
  return pthread_create(&thread, &options, work, 0) || pthread_join(thread, 0);
}
