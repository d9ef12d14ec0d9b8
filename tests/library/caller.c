#include <stdio.h>
#include <string.h>
#include "shapes.h"

static float triple(float x, int by, unsigned char extra) { return 3 * x + (by < 0 ? 1000 : 0) + extra; }
static long length(void *text) { return strlen(text); }
tally observe(point p, unsigned n) { return (tally){p.x + 10 * p.y + (n == -1u), 0}; }

int main(void) {
  name n = {"abcdefghijk"};
  point p = turn((point){1.5f, 2}, 3);
  tally t = add((tally){0.25, 4}, (label){'A', 1.5f}, (either){8});
  triangle s = stretch((triangle){{1, 2, 3}}, p);
  record r = rotate(2, (record){{10, 20, 30, 40, 50}}, n);
  printf("%g %g %g %d %g %g %g %ld %ld\n", p.x, p.y, t.weight, t.count, s.corner[0], s.corner[1], s.corner[2], r.words[0], r.words[4]);
  printf("%ld %c %ld\n", crowd(1, 2, 3, 4, 5, 6, 7, n, t, 1, 2, 3, 4, 5, 6, 7, p, -2), next('m', -6), (long)(square(1, (__int128)3 << 40) >> 64));
  printf("%g %g %g %g\n", apply(triple, -1), apply(0, 0), apply(choose(0, 0), -4), choose(0, 0)(5, -1, 255));
  printf("%d %d %ld %d\n", choose(triple, 1) == triple, choose(choose(0, 0), 1) == choose(0, 0), measure(&(object){"four", length}), n_calls);
}
