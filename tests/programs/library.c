// Formats of every kind, and data that the C library owns.
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const volatile formats[] = {"%-*.*f|%5s|%%|%c|%llx\n", "%3$s %1$.1f %2$d %1$e %4$*2$d\n"};

int main(void) {
  printf(formats[0], 8, 3, 2.71828, "ab", 'q', 0x123456789abcULL);
  printf(formats[1], 1.25, 4, "third", 7);
  fprintf(stdout, "%g %d %g %d %g %d %g %d %g %d %g %d %g %d %g %d %g %u %g %s\n", .1, 1, .2, 2, .3, 3, .4, 4, .5, 5,
          .6, 6, .7, 7, .8, -8, .9, 3000000000u, 1., "last");
  char text[40], word[9];
  int a, b, c, d, e, f, g;
  float x;
  int length = snprintf(text, sizeof text, "%d %d %d %d %d %d %d %.2f %s", 1, 2, 3, 4, 5, 6, -7, 8.5, "Nine");
  int matched = sscanf(text, "%d %d %d %d %d %d %d %f %8[A-Za-z]", &a, &b, &c, &d, &e, &f, &g, &x, word);
  printf("%d %d %d %g %c %d\n", length, matched, a + b + c + d + e + f + g, x, tolower(word[0]), !!isupper(word[0]));
  errno = 0;
  long big = strtol("99999999999999999999", NULL, 10);
  printf("%ld %d %g %d\n", big, errno == ERANGE, strtof("0.375", NULL), strcmp(word, "Ten") < 0);
}
