#include <stdio.h>

#include "brighten.h"

int main(void) {
  unsigned char pixels[32];
  for (int i = 0; i < 32; i++) pixels[i] = 8 * i;
  brighten(pixels, 2, 100);
  for (int i = 0; i < 32; i++) printf("%3d%c", pixels[i], i % 16 == 15 ? '\n' : ' ');
}
