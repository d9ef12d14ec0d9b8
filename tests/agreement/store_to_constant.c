// A store to read-only data faults at its own address.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
static sigjmp_buf back;
static const int constants[4] = {1, 2, 3, 4};
static void on(int number, siginfo_t *info, void *context) { siglongjmp(back, 1 + (info->si_addr == &constants[2]) + 10 * info->si_code); }
int main(void) {
  int *volatile place = (int *)&constants[2];
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on, .sa_flags = SA_SIGINFO}, 0);
  int how = sigsetjmp(back, 1);
  if (!how) *place = 9;
  printf("%d\n", how);
}
