// Long jumps, signal handlers, and cycles of tail calls.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifdef __OPTIMIZE__
enum { DEPTH = 3000000 };
#else
enum { DEPTH = 300 };
#endif
// Clang seldom makes a tail call with arguments on the stack.
#ifdef __clang__
enum { WIDE_DEPTH = 300 };
#else
enum { WIDE_DEPTH = DEPTH };
#endif
#define APART __attribute__((noinline))

static struct { jmp_buf place; long after; } saved[3];
static sigjmp_buf escape;
static volatile sig_atomic_t caught;

APART static void leave(int which, int size) {
  volatile char row[size];
  row[0] = which;
  longjmp(saved[row[0]].place, 0);
}

static void note(int number) { caught = number == SIGALRM ? 1 : -1; }
static void flee(int number, siginfo_t *info, void *context) { siglongjmp(escape, info->si_signo + !!context * 0 + number); }

static long ping(long, long, long, long, long, long, long, long, long, double);
static __typeof__(ping) *volatile ping_at = ping;
APART static long pong(long n, long a, long b, long c, long d, long e, long f, long g, long h, double x) {
  return n ? ping_at(n - 1, b, c, d, e, f, g, h, a + 1, x + 0.5) : a + 2 * b + 3 * c + 5 * g + 7 * h + (long)x;
}
APART static long ping(long n, long a, long b, long c, long d, long e, long f, long g, long h, double x) {
  return pong(n, a, b, c, d, e, f, h ^ 1, g, x);
}

APART static int is_odd(unsigned);
APART static int is_even(unsigned n) { return n ? is_odd(n - 1) : 1; }
APART static int is_odd(unsigned n) { return n ? is_even(n - 1) : 0; }

int main(int argc, char **argv) {
  static volatile int n_landed;
  for (int i = 0; i < 3; i++) {
    saved[i].after = i + 40;
    if (setjmp(saved[i].place)) break;
  }
  // Together these frames would overflow any stack that a long jump did not unwind.
  if (++n_landed < 200) leave(n_landed % 3, argc << 20);
  printf("%d %ld\n", n_landed, saved[0].after + saved[1].after + saved[2].after);

  signal(SIGALRM, note);
  ualarm(10000, 0);
  while (!caught) {}
  printf("%d %d\n", caught, signal(SIGALRM, SIG_IGN) == note);
  struct sigaction action = {.sa_sigaction = flee, .sa_flags = SA_SIGINFO}, old;
  sigaction(SIGUSR1, &action, 0);
  for (volatile int i = 0; i < 2; i++) {
    int value = sigsetjmp(escape, 1);
    if (value) printf("%d\n", value);
    else raise(SIGUSR1);
  }
  sigaction(SIGUSR1, 0, &old);
  printf("%d %d %ld\n", old.sa_sigaction == flee, is_even(DEPTH + argc), ping(WIDE_DEPTH, argc, 2, 3, 4, 5, 6, 7, 8, !argv));
}
