// Locked instructions work on the fields of a packed struct.
#include <stdio.h>
static _Alignas(64) struct __attribute__((packed)) { char tag; short small; long large; } record;
int main(int argc, char **argv) {
  short *volatile small = (short *)((char *)&record + 1);
  long *volatile large = (long *)((char *)&record + 3);
  int was = __sync_lock_test_and_set(small, 300 * argc), swapped = __sync_bool_compare_and_swap(large, 0, -7);
  printf("%d %d %d %ld\n", was, swapped, record.small, __sync_or_and_fetch(large, 2));
}
