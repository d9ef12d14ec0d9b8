// A library with no header. Each function is named for what makes its prototype hard to infer.
#include <stdlib.h>
#include <string.h>

struct pair { long first, second; };
int calls;

int negative(int a, int b) { return a < b ? a - 1 : b * 3; }
long wide(long a, long b) { return a / b + (a >> 40); }
float single(float x, int n, double y) { return x * n + (float)y; }
double larger(const double *values, int count) {
  double best = values[0];
  for (int i = 1; i < count; i++) best = values[i] > best ? values[i] : best;
  return best;
}
_Bool is_even(const char *text) { return strlen(text) % 2 == 0; }
char *or_null(char *text, int keeps) { return keeps ? text : 0; }
long argument_or_one(long x, int keeps) { return keeps ? x : 1; }
int either(int picks_first, int a, int b) { return picks_first > 0 ? a : b; }
void fill(int *to, int count) { for (int i = 0; i < count; i++) to[i] = -i; }
int third(int unused, long also_unused, int used) { return -used; }
long many(long a, long b, long c, long d, long e, long f, long g, long h, int i, const char *j) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + *j;
}
struct pair both(long x) { return (struct pair){x * 3, x * 5}; }

// Each of these results also serves another purpose, or is never touched.
char *untouched(char *text) { text[0] = '*'; return text; }
int unread(int x) { calls++; return x; }
long cut(long x, int *to) { *to = x; return x; }
int stored(int *to, int x) { return *to = x * -7; }
float stored_float(float *to, float x) { return *to = x * 0.5f; }
char *copied(const char *text) { return strcpy(malloc(strlen(text) + 1), text); }

__attribute__((noinline)) int inner(int x) { return x * x - 50; }
int outer(int x) { return inner(x) + inner(x + 1); }
