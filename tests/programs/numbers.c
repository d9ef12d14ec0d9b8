// Integer edges, floats, conversions that each ISA answers in its own way, and vectorised loops.
#include <limits.h>
#include <math.h>
#include <stdio.h>
#define COUNT(array) (int)(sizeof array / sizeof *array)

volatile long longs[] = {0, 1, -1, 37, -1000003, INT_MAX, INT_MIN, LONG_MAX};
volatile double doubles[] = {0, -0.5, 2.5, 1e10, -3e19, INFINITY, NAN};
int ints[67];
unsigned char bytes[67];
float floats[67];

int main(int argc, char **argv) {
  for (int i = 0; i < COUNT(longs); i++) {
    long a = longs[i], b = longs[(i + 3) % COUNT(longs)] | 2, sum;
    printf("%ld %ld %lu %u %d ", a / b, a % b, (unsigned long)a / b, (unsigned)a >> (b & 31), (int)a / 10);
    printf("%d %d %d %d ", (signed char)a, (unsigned short)a, a < b, __builtin_add_overflow(a, b, &sum));
    printf("%lx %.9g\n", (unsigned long)((unsigned __int128)(unsigned long)a * 1000000007 >> 64), (float)a);
  }
  for (int i = 0; i < COUNT(doubles); i++) {
    double x = doubles[i];
    float y = x;
    printf("%d %ld %d %d %d ", (int)x, (long)y, x < 2.5, y != y, x >= 0);
    if (x == x) printf("%.17g %.9g %g %g", x * x + 0.1, y / 3 - 1, floor(x), sqrt(fabs(x)));
    putchar('\n');
  }
  int n = 66 + argc, most = INT_MIN, odd = 0;
  long total = 0;
  for (int i = 0; i < n; i++) ints[i] = i * i * 37 - 5000;
  for (int i = 0; i < n; i++) bytes[i] = ints[i] >> 2;
  for (int i = 0; i < n; i++) floats[i] = ints[n - 1 - i] * 0.25f;
  for (int i = 0; i < n; i++) total += ints[i], odd += bytes[i] & 1, most = ints[i] > most ? ints[i] : most;
  printf("%ld %d %d %d %g\n", total, odd, most, bytes[50], floats[9]);
}
