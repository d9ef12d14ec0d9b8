// With -fexceptions, C cleans up as a thread unwinds.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void release(long *number) { printf("released %ld\n", *number); }
static void say(void *text) { puts(text); }

__attribute__((noinline)) static void nest(long depth, void (*end)(void)) {
  __attribute__((cleanup(release))) long held = depth * 3;
  if (depth) nest(depth - 1, end);
  else end();
  held = -1;
}

static void leave(void) { pthread_exit("left"); }
static void wait_for_ever(void) { for (;;) pause(); }

static void *work(void *end) {
  pthread_cleanup_push(say, "the handler");
  nest(2, end);
  pthread_cleanup_pop(0);
  return 0;
}

int main(void) {
  pthread_t thread;
  void *result;
  pthread_create(&thread, 0, work, leave), pthread_join(thread, &result);
  puts(result);
  pthread_create(&thread, 0, work, wait_for_ever), pthread_cancel(thread), pthread_join(thread, &result);
  return result == PTHREAD_CANCELED ? 4 : 1;
}
