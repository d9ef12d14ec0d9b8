#include <stdio.h>
#include "vendor.h"

static int report(struct job *job, int level, size_t offset) { return printf("%s %ld %zx\n", job->name, (long)level, offset), level; }

static double through_list(const char *kinds, ...) {
  va_list rest;
  va_start(rest, kinds);
  va_arg(rest, int);
  return total_of_list(kinds, rest);
}

int main(void) {
  struct job job = {"job", &(struct reporter){report}};
  start(&job);
  printf("%ld %ld\n", run(&job, -2), (long)job.compare(-5, 3));
  printf("%La\n", halved(3, 1 + 0x1p-60L) == 0x1p-3L + 0x1p-63L ? 0 : halved(0, 1));
  fflush(stdout);
  printf("%g %g\n", total("didiiiiiidi", .5, -1, .25, 2, 3, 4, 5, 6, 7, .125, 8), through_list("iddi", 0, -1, .5, .25, 2));
  printf("%g\n", total_but_first("idi", 9, .5, 2));
  printf("%ld\n", sum_to_zero(1, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L, 10L, -11L, 0L));
}
