// Cancelling a thread runs its clean-up handlers, across frames, innermost first.
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>
static sem_t is_waiting;
static void say(void *level) { printf("level %d\n", *(int *)level); }
__attribute__((noinline)) void nest(int level) {
  pthread_cleanup_push(say, &level);
  if (level < 3) nest(level + 1);
  else for (sem_post(&is_waiting);; usleep(1000)) pthread_testcancel();
  pthread_cleanup_pop(0);
}
static void *work(void *unused) { nest(1); return unused; }
int main(void) {
  pthread_t thread;
  void *result;
  sem_init(&is_waiting, 0, 0), pthread_create(&thread, 0, work, 0), sem_wait(&is_waiting);
  pthread_cancel(thread), pthread_join(thread, &result);
  printf("%d\n", result == PTHREAD_CANCELED);
}
