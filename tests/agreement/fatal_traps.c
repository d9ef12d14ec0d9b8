// A trap ends a process with the source's signal, even where that is blocked or ignored.
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  for (int way = 0; way < 4; way++) {
    int status;
    sigset_t all;
    if (!fork()) {
      close(2), sigfillset(&all);
      if (way == 1) sigprocmask(SIG_BLOCK, &all, 0);
      if (way == 2) signal(SIGILL, SIG_IGN), signal(SIGTRAP, SIG_IGN);
      if (way == 3) (void)*(volatile int *)8;
      __builtin_trap();
    }
    wait(&status);
    printf("%d\n", WTERMSIG(status));
  }
}
