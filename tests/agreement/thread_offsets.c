// A thread-local variable lies at one distance from the thread pointer in every thread.
#include <pthread.h>
#include <stdio.h>
static __thread long cells[4] = {1, 2, 3, 4};
static volatile long distance, index_used = 2;
__attribute__((noinline)) char *thread_pointer(void) { return __builtin_thread_pointer(); }
static void *work(void *unused) {
  *(long *)((char *)__builtin_thread_pointer() + distance) += 40;
  return (void *)cells[index_used];
}
int main(void) {
  pthread_t thread;
  void *result;
  char *(*volatile find)(void) = thread_pointer;
  distance = (char *)&cells[2] - find();
  pthread_create(&thread, 0, work, 0), pthread_join(thread, &result);
  printf("%ld %ld %d\n", (long)result, cells[index_used], distance > -100000 && distance < 100000);
}
