// What a frame held before is unknown, but it is one value, and leaves the bits written beside it alone.
#include <stdio.h>
#define APART __attribute__((noinline))
APART int is_steady(void) { volatile long never; long first = never; return (first & 5) == (never & 5); }
APART int small(int n) { volatile struct { unsigned a : 4, b : 7; } bits; bits.b = n; return bits.b > 50 ? puts("big") : bits.b; }
APART int sparse_set(int n) {
  volatile unsigned sparse[500], dense[500];
  unsigned size = 0;
  for (int i = 0; i < n; i++) {
    unsigned member = i * i % 97, at = sparse[member];
    if (at >= size || dense[at] != member) sparse[member] = size, dense[size++] = member;
  }
  return size;
}
int main(int argc, char **argv) { printf("%d %d %d\n", is_steady(), small(20 * argc), sparse_set(300 * argc)); }
