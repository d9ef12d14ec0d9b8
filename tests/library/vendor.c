#include "vendor.h"

static int compare(int a, int b) { return a < b ? -1 : a > b; }
void start(struct job *job) { job->compare = compare; }
long run(struct job *job, long level) { return job->reporter->report(job, level - 1, 0x80000000) + 1L; }

__attribute__((noinline)) double total_of_list(const char *kinds, va_list rest) {
  double total = 0;
  for (; *kinds; kinds++) total = 2 * total + (*kinds == 'i' ? va_arg(rest, int) : va_arg(rest, double));
  return total;
}

double total(const char *kinds, ...) {
  va_list rest;
  va_start(rest, kinds);
  double found = total_of_list(kinds, rest);
  va_end(rest);
  return found;
}

double total_but_first(const char *kinds, ...) {
  va_list rest;
  va_start(rest, kinds);
  (void)va_arg(rest, int);
  double found = total_of_list(kinds + 1, rest);
  va_end(rest);
  return found;
}

long sum_to_zero(long first, ...) {
  va_list rest;
  va_start(rest, first);
  for (long next; (next = va_arg(rest, long));) first = 3 * first + next;
  va_end(rest);
  return first;
}

long double halved(int times, long double value) { return times ? halved(times - 1, value / 2) : value; }
void halve_in_place(long double *value) { *value /= 2; }
