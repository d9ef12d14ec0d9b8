// Has `largest`, of shapes.s, read one value too many.
#include <stdlib.h>

int largest(const int *values, int count);

int main(void) {
  int *values = calloc(4, sizeof *values);
  int best = largest(values, 5);
  free(values);
  return best;
}
