// Calls functions.c, by its true prototypes.
#include <stdio.h>

struct pair { long first, second; };
int negative(int, int), either(int, int, int), third(int, long, int), unread(int), stored(int *, int), inner(int), outer(int);
long wide(long, long), cut(long, int *), argument_or_one(long, int), many(long, long, long, long, long, long, long, long, int, const char *);
float single(float, int, double), stored_float(float *, float);
double larger(const double *, int);
_Bool is_even(const char *);
char *or_null(char *, int), *untouched(char *), *copied(const char *);
void fill(int *, int);
struct pair both(long);

int main(void) {
  char text[] = "text";
  int numbers[3];
  float half;
  printf("%ld %ld %ld\n", (long)negative(-5, 2), (long)negative(3, -4), wide(-(1L << 50), 3));
  printf("%g %g %d %d\n", single(1.5f, -2, 0.25), larger((double[]){-1, 4.5, 2}, 3), is_even("ab"), is_even("abc"));
  printf("%s %d %ld\n", or_null(text, 1), or_null(text, 0) == 0, argument_or_one(1L << 40, 1));
  fill(numbers, 3);
  printf("%d %ld %ld\n", numbers[2], (long)third(1, 2, 3), many(1, 2, 3, 4, 5, 6, 7, 1L << 40, -9, "a"));
  printf("%ld %ld %d\n", both(1L << 33).first, both(-2).second, either(1, -7, 2) == -7);
  printf("%s %ld %ld %g %s\n", untouched(text), (long)unread(-8), (long)stored(numbers, 2), stored_float(&half, 3), copied("copy"));
  printf("%ld %ld %ld\n", (long)inner(-3), (long)outer(-3), cut(1L << 40, numbers));
}
