// Counts the words on standard input, with the library in count.c.
#include <stdio.h>

long count_words(FILE *text);

int main(void) { printf("%ld words\n", count_words(stdin)); }
