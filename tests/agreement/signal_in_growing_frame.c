// Handlers run at any moment while a frame grows and shrinks, and never land in it.
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
static volatile sig_atomic_t ticks;
static void tick(int number) { volatile char noise[200 + ticks % 7]; memset((char *)noise, 0xee, sizeof noise); ticks++; }
__attribute__((noinline)) int is_damaged(int n) {
  volatile long *pieces[8];
  for (int i = 0; i < 8; i++) pieces[i] = alloca(16 * (n % 5 + 1)), pieces[i][0] = n + i;
  for (int i = 0; i < 8; i++) if (pieces[i][0] != n + i) return 1;
  return 0;
}
int main(void) {
  int damaged = 0;
  signal(SIGALRM, tick), setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, 0);
  for (int n = 0; ticks < 200; n = (n + 1) % 1000) damaged += is_damaged(n);
  printf("%d\n", damaged);
}
