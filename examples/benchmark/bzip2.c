// bzip2, packing and unpacking with its largest blocks.
#include <stdio.h>
#include "bzlib.h"
#include "prose.h"

enum { SIZE = 5 << 20 };
static char plain[SIZE], small[SIZE];

int main(void) {
  write_prose(plain, SIZE);
  unsigned n_small = SIZE, n_plain = SIZE, sum = 0;
  if (BZ2_bzBuffToBuffCompress(small, &n_small, plain, SIZE, 9, 0, 0)) return 1;
  if (BZ2_bzBuffToBuffDecompress(plain, &n_plain, small, n_small, 0, 0)) return 1;
  for (unsigned at = 0; at < n_plain; at++) sum = sum * 31 + plain[at];
  printf("%u %x\n", n_small, sum);
}
