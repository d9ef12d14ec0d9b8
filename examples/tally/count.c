// A library, for docs/porting-a-program.md.
#include <ctype.h>
#include <stdio.h>

long count_words(FILE *text) {
  long count = 0;
  for (int last = ' ', next; (next = getc(text)) != EOF; last = next) count += isspace(last) && !isspace(next);
  return count;
}
