// The least stack that the source allows is allowed, is reported back, and is enough.
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
static void *work(void *text) { return (void *)(long)puts(text); }
int main(void) {
  pthread_attr_t options;
  pthread_t thread;
  size_t size;
  pthread_attr_init(&options);
  printf("%d ", pthread_attr_setstacksize(&options, 100) != 0);
  printf("%d ", pthread_attr_setstacksize(&options, PTHREAD_STACK_MIN + 4096));
  pthread_attr_getstacksize(&options, &size);
  printf("%zu\n", size - PTHREAD_STACK_MIN);
  return pthread_create(&thread, &options, work, "ran") || pthread_join(thread, 0);
}
