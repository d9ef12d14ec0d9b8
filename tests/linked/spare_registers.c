// Values go through librelay and back, while a signal's handler sends others the same way.
#include "relay.h"
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static double many(MANY) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + (i + 2 * j + 3 * k + 4 * l + 5 * m + 6 * n + 7 * o + 8 * p);
}
static struct quad quad(double a, double b, double c, double d) { return (struct quad){d, c * 2, b * 3, a * 4}; }
static struct pair pair(double a, double b) { return (struct pair){a + b, a - b}; }
static lanes product(lanes a, lanes b) { return a * b; }

static double round_trip(double x) {
  struct quad four = keep_quad(relay_quad(x, x + 1, x + 2, x + 3));
  struct pair two = relay_pair(four.a + four.b, four.c - four.d);
  lanes all = relay_lanes((lanes){1, 2, 3, x}, (lanes){5, x, 7, 8});
  return relay_many(four.a, four.b, four.c, four.d, two.a, two.b, all[1], all[3], 1, 2, 3, 4, 5, 6, 7, x);
}

static volatile int n_signals;
static void interrupt(int number) { round_trip(number), n_signals++; }

int main(void) {
  callbacks = (struct callbacks){many, quad, pair, product};
  signal(SIGALRM, interrupt);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, 0);
  for (mode = 0; mode < 2; mode++) {
    double first = round_trip(9);
    for (n_signals = 0; n_signals < 30;)
      if (round_trip(9) != first) return 1;
    printf("%g\n", first);
    if (mode) break;
  }
}
