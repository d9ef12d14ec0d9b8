// Two mappings of one file are one memory, whatever the flags are known to be.
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
static volatile int flags = MAP_SHARED;
int main(void) {
  int file = memfd_create("views", 0);
  ftruncate(file, 65536);
  char *area = mmap(0, 131072, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  volatile long *low = mmap(area, 65536, PROT_READ | PROT_WRITE, flags | MAP_FIXED, file, 0);
  mmap(area + 65536, 65536, PROT_READ | PROT_WRITE, flags | MAP_FIXED, file, 0);
  for (int i = 0; i < 5; i++) low[0] += 3, low[8192] *= 2;
  printf("%ld\n", low[0]);
}
