// stacks-1.ll is this, compiled for AArch64 at -O1 and lifted in format 1. It needs the second stack, a long jump
// that restores a mask, and the conversions of vfork and pthread_attr_setstacksize that released.c keeps.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
static sigjmp_buf back;
static void leave(int number) { siglongjmp(back, number); }
static void *stars(void *count) {
  char line[(long)count + 1];
  memset(line, '*', (long)count), line[(long)count] = 0;
  return (void *)(long)puts(line);
}
int main(void) {
  pthread_attr_t options;
  pthread_t thread;
  int status;
  pthread_attr_init(&options), pthread_attr_setstacksize(&options, 200000);
  pthread_create(&thread, &options, stars, (void *)3), pthread_join(thread, 0);
  signal(SIGUSR1, leave);
  for (volatile int turn = 0; turn < 2; turn++)
    if (sigsetjmp(back, 1)) puts("back");
    else raise(SIGUSR1);
  if (!vfork()) _exit(5);
  wait(&status);
  return WEXITSTATUS(status);
}
