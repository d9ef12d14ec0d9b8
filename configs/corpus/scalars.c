// Scalar operations, each on registers, through pointers, on array elements and on globals.
#include <math.h>
#include <stdint.h>
#include <string.h>

void use(void *);
void event(void);

#define PLACES(T, R, name, value) \
  R name##_##T(T a, T b, T c) { return value; } \
  R name##_at_##T(T a, const T *p, T c) { T b = p[3]; return value; } \
  R name##_in_##T(T a, const T *p, long i, int j) { T b = p[i], c = p[j]; return value; } \
  R name##_of_##T(T a) { T b = global_##T, c = 11; return value; } \
  void name##_to_##T(T *p, T b, T c, unsigned i) { T a = p[i]; p[i] = value; a = *p; *p = value; } \
  void name##_on_##T(T b) { T a = global_##T, c = 5; global_##T = value; }
#define VALUE(T, name, value) PLACES(T, T, name, value)
#define TEST(T, name, op) \
  PLACES(T, int, name, a op b) VALUE(T, pick_##name, a op b ? c : a) VALUE(T, step_##name, c + (a op 0)) \
  VALUE(T, mask_##name, a op b ? -1 : 0) VALUE(T, flip_##name, b op c ? a : -a) \
  void branch_##name##_##T(T a, T b, T c, const T *p) { if (a op b && c op 9) event(); if (*p op a || p[1] op 0) event(); }
#define CAST(T, U) PLACES(T, U, as_##U, (U)b)

#define ANY(T) T global_##T; \
  VALUE(T, add, a + b) VALUE(T, sub, a - b) VALUE(T, mul, a * b) VALUE(T, div, a / b) VALUE(T, neg, -a) \
  VALUE(T, mla, a * b + c) VALUE(T, mls, c - a * b) VALUE(T, nmla, -a * b - c) VALUE(T, inc, a + 1) \
  VALUE(T, dec, a - 1) VALUE(T, tenth, a / 10) VALUE(T, scale, b * 100) VALUE(T, zero, 0) VALUE(T, big, 1000000007) \
  VALUE(T, abs, a < 0 ? -a : a) VALUE(T, least, a < b ? a : b) VALUE(T, most, a > b ? a : b) \
  TEST(T, eq, ==) TEST(T, ne, !=) TEST(T, lt, <) TEST(T, le, <=) TEST(T, gt, >) TEST(T, ge, >=) \
  CAST(T, int32_t) CAST(T, uint32_t) CAST(T, int64_t) CAST(T, uint64_t) CAST(T, float) CAST(T, double) \
  void frame_##T(int n) { T zeros[100] = {0}, some[7] = {1, 2, 3, 4, 5, 6, 7}, many[n]; use(zeros); use(some); use(many); } \
  void copy_##T(const T *p) { T local[90]; memcpy(local, p, sizeof local); use(local); }

#define INTEGER(T) ANY(T) \
  VALUE(T, rem, a % b) VALUE(T, digit, a % 10) VALUE(T, odd, a % 2) VALUE(T, and, a & b) VALUE(T, or, a | b) \
  VALUE(T, xor, a ^ b) VALUE(T, not, ~a) VALUE(T, clear, a & ~b) VALUE(T, low, a & 15) VALUE(T, set, a | 32) \
  VALUE(T, shl, a << b) VALUE(T, shr, a >> b) VALUE(T, twice, a << 1) VALUE(T, half, a >> 1) VALUE(T, eighth, a >> 3) \
  VALUE(T, bit, a >> b & 1 ? b : c) VALUE(T, field, a >> 3 & 7) VALUE(T, insert, (a & ~56) | (b & 7) << 3) \
  VALUE(T, rotate, a << 3 | a >> (8 * sizeof a - 3)) VALUE(T, swap, __builtin_bswap32(a)) \
  VALUE(T, ones, __builtin_popcountl(b)) VALUE(T, leading, __builtin_clz(b)) VALUE(T, trailing, __builtin_ctzl(b)) \
  VALUE(T, carry, __builtin_add_overflow(a, b, &c) ? 0 : c) VALUE(T, wraps, __builtin_mul_overflow(a, b, &c))

#define FLOAT(T, f) ANY(T) \
  VALUE(T, sqrt, sqrt##f(b)) VALUE(T, fabs, fabs##f(a - b)) VALUE(T, floor, floor##f(b)) VALUE(T, ceil, ceil##f(b)) \
  VALUE(T, round, round##f(b)) VALUE(T, fmax, fmax##f(a, b)) VALUE(T, sign, copysign##f(a, b)) \
  PLACES(T, int, fixed, b * 16) PLACES(T, int, nearest, round##f(b)) PLACES(T, int, above, ceil##f(b)) \
  PLACES(T, long, below, floor##f(b)) PLACES(T, int, nan, a != a || isinf(b))

INTEGER(int8_t) INTEGER(uint8_t) INTEGER(int16_t) INTEGER(uint16_t)
INTEGER(int32_t) INTEGER(uint32_t) INTEGER(int64_t) INTEGER(uint64_t)
FLOAT(float, f) FLOAT(double, )

unsigned long length(const char *text) { return strlen(text); }
int same(const char *text) { return !strcmp(text, "word") || !memcmp(text, "twelve bytes", 12); }
void append(char *text) { strcat(text, "end"); }
__int128 wide(__int128 a, __int128 b, int n) { return a < b ? a * b - 7 : (a << n) + (b >> n); }
long call(long (**table)(long), long i) { return table[i](table[1](i)); }
long jump(long (**table)(long), long i) { return table[i](i); }
int choose(int i, int x) {
  switch (i) { case 0: event(); case 1: x++; case 2: use(0); case 3: x *= 3; case 4: event(); case 5: x ^= 9; }
  return x;
}
