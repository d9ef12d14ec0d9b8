// A handler reads its context's stack, and blocks a signal for the code that it returns to.
#include <signal.h>
#include <stdio.h>
static char other[1 << 16];
static void on(int number, siginfo_t *info, void *given) {
  ucontext_t *context = given;
  char local;
  printf("%d %d %d %zu\n", info->si_code, &local > other && &local < other + sizeof other, context->uc_stack.ss_sp == other, context->uc_stack.ss_size);
  sigaddset(&context->uc_sigmask, SIGWINCH);
}
int main(void) {
  sigset_t now;
  sigaltstack(&(stack_t){.ss_sp = other, .ss_size = sizeof other}, 0);
  sigaction(SIGUSR2, &(struct sigaction){.sa_sigaction = on, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0);
  raise(SIGUSR2);
  sigprocmask(SIG_BLOCK, 0, &now);
  printf("%d %d\n", sigismember(&now, SIGWINCH), sigismember(&now, SIGUSR2));
}
