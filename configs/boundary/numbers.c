// Results that each ISA chooses for itself.
#include "boundary.h"
#include <locale.h>

static int exponent(double x, int found) {
  return x == 0 ? forklift_source.exponent_of_zero : x != x ? forklift_source.exponent_of_nan : found;
}

static long as_long(int exponent) {
  return exponent == INT_MIN ? LONG_MIN : exponent == -INT_MAX ? -LONG_MAX : exponent == INT_MAX ? LONG_MAX : exponent;
}

int LIBC(ilogb)(double x) { return exponent(x, ilogb(x)); }
int LIBC(ilogbf)(float x) { return exponent(x, ilogbf(x)); }
long LIBC(llogb)(double x) { return as_long(LIBC(ilogb)(x)); }
long LIBC(llogbf)(float x) { return as_long(LIBC(ilogbf)(x)); }

// CHAR_MAX marks a field that the locale lacks.
struct lconv *LIBC(localeconv)(void) {
  static struct lconv converted;
  struct lconv found = *localeconv();
  for (char *field = &found.int_frac_digits; field <= &found.int_n_sign_posn; field++)
    if (*field == CHAR_MAX) *field = forklift_source.char_max;
  return converted = found, &converted;
}
