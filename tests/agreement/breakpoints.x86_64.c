// A handler returns to after a breakpoint, and learns why each instruction faulted.
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
static sigjmp_buf back;
static volatile long least = LONG_MIN, minus_one = -1;
static void on(int number, siginfo_t *info, void *context) {
  printf("%d %d %d\n", number, info->si_code, info->si_addr != 0);
  if (number != SIGTRAP) siglongjmp(back, 1);
}
int main(void) {
  struct sigaction action = {.sa_sigaction = on, .sa_flags = SA_SIGINFO};
  sigaction(SIGTRAP, &action, 0), sigaction(SIGFPE, &action, 0), sigaction(SIGILL, &action, 0);
  __asm__ volatile("int3");
  if (!sigsetjmp(back, 1)) least /= minus_one;
  if (!sigsetjmp(back, 1)) __builtin_trap();
}
