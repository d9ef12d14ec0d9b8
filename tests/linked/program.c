// Uses a library in each way that the loader and the calling convention allow.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include "shapes.h"
__thread int ours = 2;
int first_depth(void);
__asm__(".symver first_depth, depth@BASE_1");

int hook(void) { return 100; }
struct large forwarded(long n) { return counted(n); }
static double own_weight(double a, float b, long c) { return a * b + c; }
static void *in_thread(void *unused) { return printf("%d", bump()), printf(" %d %d\n", theirs, ours), unused; }
__attribute__((constructor)) static void start(void) { puts("program starts"); }
__attribute__((destructor)) static void finish(void) { puts("program finishes"); }

int main(int argc, char **argv) {
  struct pair p = swapped(same_pair(either_pair((struct pair){3, 4}, argc)));
  struct mixed m = scaled((struct mixed){1.5, 6}, 3);
  struct quad q = same_quad((struct quad){1, 2, 3, 4});
  struct large (*volatile count)(long) = forwarded;
  printf("%ld %ld %g %ld %g %g %ld\n", p.a, p.b, m.x, m.n, q.b, q.d, total(count(10), argc));
  lanes v = through(same_lanes, through(doubled, (lanes){1, 2, 3, argc}));
  printf("%d %d %d %d\n", v[0], v[1], v[2], v[3]);
  printf("%ld %g %g\n", many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10), mean(4, 1.5, 2, 3.5, 4), weigh(own_weight, 2, 1.25f, 3));
  int numbers[] = {3, -1, 2};
  qsort(numbers, 3, sizeof *numbers, compare);
  printf("%d %d %d %d %d %s\n", numbers[0], call_hook(), picked(), first_depth(), releaser() == free, words[1]);
  pthread_t thread;
  in_thread(0), pthread_create(&thread, 0, in_thread, 0), pthread_join(thread, 0), in_thread(0);
  printf("%d %d\n", shared, table[2]);
  give_up(3);
}
