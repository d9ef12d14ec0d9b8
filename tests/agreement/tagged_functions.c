// The low bits of an aligned function's address are free for a tag, and a distance to it can be called.
#include <stdint.h>
#include <stdio.h>
__attribute__((aligned(8))) static int negate(int x) { return -x; }
__attribute__((aligned(128), used)) int cube(int x) { return x * x * x; }
__asm__(".pushsection .rodata\n.balign 8\n.globl distance\n.hidden distance\ndistance: .8byte cube - distance\n.popsection");
extern const long distance __attribute__((visibility("hidden")));
int main(void) {
  volatile uintptr_t tagged[] = {(uintptr_t)negate | 5, ((uintptr_t)&distance + distance) | 77};
  printf("%d %d\n", ((int (*)(int))(tagged[0] & -8))(tagged[0] & 7), ((int (*)(int))(tagged[1] & -128))(tagged[1] & 127));
}
