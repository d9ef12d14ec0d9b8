// Functions and cases whose addresses no relocation shows.
#include <stdio.h>
static volatile int three = 3;

// A loop this busy has its table's address spilled.
__attribute__((noinline)) static long interpret(const unsigned char *code, long *r) {
  long a = r[0], b = r[1], c = r[2], d = r[3], e = r[4], f = r[5], g = r[6], h = r[7], i = r[8], j = r[9], k = r[10], l = r[11];
  for (;; code++) switch (*code) {
    case 0: return a + b + c + d + e + f + g + h + i + j + k + l;
    case 1: a += b * three; // falls through
    case 2: c ^= d + putchar('c'); break;
    case 3: e -= f + putchar('e'); // falls through
    case 4: g += h * i; break;
    case 5: j |= k + putchar('j'); break;
    case 6: l += a - c; break;
    case 7: b += e, d += g, f += j, h += l, i += 1, k += 2; break;
    case 8: a = -a; break;
    case 9: b = ~b; break;
    case 10: c <<= 1; break;
    case 11: d >>= 1; break;
  }
}

static long by_labels(int n) {
  static const int distances[] = {&&first - &&first, &&second - &&first, &&third - &&first};
  long sum = 0;
  goto *(&&first + distances[n % 3]);
first: sum += three;
second: sum += 10 * three;
third: return sum + 100;
}

// Any instruction might be a case here, but for those between a load-linked and its store-conditional.
#ifdef __aarch64__
__attribute__((target("no-outline-atomics")))
#endif
__attribute__((noinline)) static long swaps(int n) {
  static long shared;
  long expected = 0;
  volatile int distance = n ? &&second - &&first : 0;
  goto *(&&first + distance);
first: __atomic_compare_exchange_n(&shared, &expected, 5, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
second: return __atomic_add_fetch(&shared, three, __ATOMIC_SEQ_CST) + expected;
}

__attribute__((used)) static int hidden(int n) { return n * 7 + three; }
int hidden_by_name(int) __attribute__((alias("hidden"), visibility("hidden")));
__asm__(".pushsection .rodata\n.balign 4\ndistance: .long hidden_by_name - .\n.popsection");
extern const int distance __attribute__((visibility("hidden")));

int main(void) {
  long registers[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  static volatile unsigned char code[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 7, 0};
  printf(" %ld\n", interpret((void *)code, registers));
  for (int n = 0; n < three; n++) printf("%ld %ld ", by_labels(n), swaps(n));
  printf("%d\n", ((int (*)(int))((char *)&distance + *(volatile int *)&distance))(2));
}
