// A handler may pass its context around, and read the mask, the stack and the two pointers.
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#define APART __attribute__((noinline))
#if defined(__x86_64__)
#define PC gregs[REG_RIP]
#define SP gregs[REG_RSP]
#elif defined(__aarch64__)
#define PC pc
#define SP sp
#else
#define PC __gregs[REG_PC]
#define SP __gregs[REG_SP]
#endif
static volatile long pc, sp, flags, masked, total;
APART mcontext_t *machine(ucontext_t *context) { return &context->uc_mcontext; }
APART void say(char *text) { total += strlen(text); }
// It would read registers, were it ever given a context.
void add_up(int count, long first, long *cells) { for (total = first; count--;) total += cells[count]; }
void (*volatile other)(int, long, long *) = add_up;
void look(int number, siginfo_t *info, void *given) {
  ucontext_t *context = given;
  char text[] = "seen";
  long cells[] = {1, 2, 3};
  pc = machine(context)->PC, sp = machine(context)->SP, flags = context->uc_stack.ss_flags;
  masked = sigismember(&context->uc_sigmask, SIGUSR2);
  other(3, number, cells), say(text);
}
int main(void) {
  sigset_t mask;
  sigemptyset(&mask), sigaddset(&mask, SIGUSR2), sigprocmask(SIG_BLOCK, &mask, 0);
  sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = look, .sa_flags = SA_SIGINFO}, 0);
  raise(SIGUSR1);
  printf("%d %d %d %ld %ld\n", pc != 0, sp < (long)&mask && sp > (long)&mask - 65536, !(flags & SS_ONSTACK), masked, total);
}
