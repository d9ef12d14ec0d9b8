// The classic size is taken on every target, and is what the program is told.
#include <signal.h>
#include <stdio.h>
static char other[SIGSTKSZ];
static volatile int flags;
static void on(int number, siginfo_t *info, void *context) { stack_t now; sigaltstack(0, &now); flags = now.ss_flags; }
int main(void) {
  stack_t old;
  printf("%d\n", sigaltstack(&(stack_t){.ss_sp = other, .ss_size = 100}, 0));
  printf("%d\n", sigaltstack(&(stack_t){.ss_sp = other, .ss_size = sizeof other}, 0));
  sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0);
  raise(SIGUSR1);
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &old);
  printf("%d %d %d\n", flags == SS_ONSTACK, old.ss_sp == other, old.ss_size == sizeof other);
}
