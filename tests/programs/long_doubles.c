// The source's long double, in arithmetic, through variadic calls, and across the C library.
#include <complex.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static volatile long double seven = 7, least = LDBL_TRUE_MIN, most = LDBL_MAX;

static void say(const char *format, ...) {
  va_list rest;
  va_start(rest, format);
  vprintf(format, rest);
  va_end(rest);
}

int main(void) {
  long double part = 1 / seven, whole, low, high;
  printf("%.40Lf %La %LA %Lg %Le\n", part, part, -least, least * 3, most);
  say("%d %.1f %+32.25Lf|%-*.*Le|%033.27Lg %s\n", 1, 2.5, part, 36, 24, -part, part, "end");
  say("%Lg %Lg %Lg %Lg %Lg %Lg %Lg %Lg %d %.22Lg %5Lf\n", 1.L, 2.L, 3.L, 4.L, 5.L, 6.L, 7.L, 8.L, 9, part, most * 2);
  printf("%La %La %La\n", sqrtl(seven), fmal(part, seven, -1), nextafterl(part, 0));
  printf("%La %La %ld %.15Lf\n", modfl(part * 100, &whole), ldexpl(part, -16400), lroundl(seven / 2), expl(part));
  // Just past a tie at 64 bits, by less than 113 bits can show.
  printf("%La %La\n", strtold("0x1.0000000000000001000000000000000001p0", 0), whole);
  errno = 0;
  strtold("1e5000", 0);
  int count = sscanf(" 0.1, -3e-2 x", "%Lf,%Lg", &low, &high);
  printf("%d %d %La %La\n", errno == ERANGE, count, low, high);
  long double complex turned = (part + seven * I) * (seven - part * I);
  printf("%La %llu %lld %a %d\n", cimagl(turned), (unsigned long long)(part * 1e20L), (long long)(-part * 1e6), (double)part, fpclassify(least));
}
