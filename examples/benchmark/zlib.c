// zlib, packing and unpacking at a quick level and at the default.
#include <stdio.h>
#include "prose.h"
#include "zlib.h"

enum { SIZE = 6 << 20 };
static Bytef plain[SIZE], small[SIZE];

int main(void) {
  write_prose((char *)plain, SIZE);
  for (int level = 2; level <= 6; level += 4) {
    uLongf n_small = SIZE, n_plain = SIZE;
    if (compress2(small, &n_small, plain, SIZE, level) || uncompress(plain, &n_plain, small, n_small)) return 1;
    printf("%lu %lx\n", n_small, crc32(0, plain, n_plain));
  }
}
