// Loops over every element type, so that compilers show their vector instructions.
// `forklift dataset` compiles the files of this folder and keeps only the forms it finds.
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define EACH for (int i = 0; i < n; i++)
#define MAP(T, name, value) \
  void name##_##T(T *restrict out, const T *a, const T *b, T k, int n) { EACH out[i] = value; }
#define FOLD(T, S, name, start, step) \
  S name##_##T(const T *a, const T *b, T k, int n) { S s = start; EACH s = step; return s; }
#define CONVERT(T, U) \
  void to_##U##_##T(U *restrict out, const T *a, int n) { EACH out[i] = a[i]; } \
  U sum_##U##_##T(const T *a, int n) { U s = 0; EACH s += a[i]; return s; }

#define ANY(T) \
  MAP(T, add, a[i] + b[i]) MAP(T, sub, a[i] - k) MAP(T, mul, a[i] * b[i]) MAP(T, mla, out[i] + a[i] * k) \
  MAP(T, mls, out[i] - a[i] * b[i]) MAP(T, neg, -a[i]) MAP(T, third, a[i] / 3) MAP(T, fill, k) MAP(T, five, 5) \
  MAP(T, index, i) MAP(T, square, i * i + k) MAP(T, reverse, a[n - 1 - i]) MAP(T, even, a[2 * i]) \
  MAP(T, pairs, a[2 * i] + a[2 * i + 1]) MAP(T, triples, a[3 * i] + a[3 * i + 2]) \
  MAP(T, quads, a[4 * i] - a[4 * i + 3]) MAP(T, min, a[i] < b[i] ? a[i] : b[i]) MAP(T, max, a[i] > k ? a[i] : k) \
  MAP(T, abs, a[i] < 0 ? -a[i] : a[i]) MAP(T, equal, a[i] == b[i]) MAP(T, pick, a[i] >= k ? b[i] : 7) \
  MAP(T, range, a[i] >= 65 && a[i] <= 90 ? a[i] + 32 : a[i]) MAP(T, gap, a[i] > b[i] ? a[i] - b[i] : b[i] - a[i]) \
  FOLD(T, T, product, 1, s * a[i]) FOLD(T, T, least, k, a[i] < s ? a[i] : s) FOLD(T, T, most, k, a[i] > s ? a[i] : s) \
  FOLD(T, int, count, 0, s + (a[i] == k)) FOLD(T, long, positive, 0, s + (a[i] > 0)) \
  FOLD(T, int, dot, 0, s + a[i] * b[i]) FOLD(T, long, norm, 0, s + (long)a[i] * a[i]) \
  FOLD(T, int, any, 0, a[i] != b[i] ? 1 : s) FOLD(T, int, last, -1, a[i] < k ? i : s) \
  FOLD(T, int, vowels, 0, s + (a[i] == 97 || a[i] == 101 || a[i] == 105)) \
  FOLD(T, int, capitals, 0, a[i] >= 65 && a[i] <= 90 ? s + a[i] : s) \
  void zip_##T(T *restrict out, const T *a, const T *b, int n) { EACH out[2 * i] = a[i], out[2 * i + 1] = b[i]; } \
  void flip_##T(T *a, int n) { EACH { T t = a[i]; a[i] = a[2 * n - i]; a[2 * n - i] = t; } } \
  void order_##T(T *a, int n) { EACH if (a[i] > a[i + 1]) { T t = a[i]; a[i] = a[i + 1]; a[i + 1] = t; } } \
  void two_##T(T *out, T a, T b) { out[0] = a + 1; out[1] = b * 2; } \
  void four_##T(T *out, const T *a, T b, T c) { out[0] = a[7]; out[1] = b; out[2] = a[0]; out[3] = c; } \
  void plane_##T(T *restrict out, const T *a, const T *b) { out[0] = a[0] * b[0] - a[1] * b[1]; out[1] = a[0] * b[1] + a[1] * b[0]; } \
  CONVERT(T, int8_t) CONVERT(T, uint16_t) CONVERT(T, int32_t) CONVERT(T, uint32_t) CONVERT(T, int64_t) \
  CONVERT(T, float) CONVERT(T, double)

#define INTEGER(T) ANY(T) \
  MAP(T, and, a[i] & ~b[i]) MAP(T, or, a[i] | 48) MAP(T, xor, ~(a[i] ^ b[i])) MAP(T, left, a[i] << 3) \
  MAP(T, right, a[i] >> 2) MAP(T, shift, a[i] >> k) MAP(T, shifts, a[i] << b[i]) MAP(T, digit, a[i] % 10) \
  MAP(T, half, a[i] / 2) MAP(T, rotate, (a[i] + 5 - 97) % 26 + 97) MAP(T, mean, (a[i] + b[i] + 1) >> 1) \
  FOLD(T, T, parity, 0, s ^ a[i]) FOLD(T, T, all, -1, s & a[i]) FOLD(T, T, some, 0, s | a[i]) \
  FOLD(T, int, odd, 0, a[i] % 2 == 1 ? s + a[i] * a[i] : s) FOLD(T, int, thirds, 0, i % 3 ? s + a[i] : s - i) \
  FOLD(T, int, distance, 0, s + abs((int)(a[i] - b[i]))) FOLD(T, long, sevens, 0, s + (a[i] % 7 == 0))

#define FLOAT(T, f) ANY(T) \
  MAP(T, div, a[i] / b[i]) MAP(T, fabs, fabs##f(a[i] - k)) MAP(T, sqrt, sqrt##f(a[i])) MAP(T, floor, floor##f(a[i])) \
  MAP(T, ceil, ceil##f(a[i])) MAP(T, round, round##f(a[i])) MAP(T, trunc, trunc##f(a[i])) \
  MAP(T, fmax, fmax##f(a[i], b[i])) MAP(T, fmin, fmin##f(a[i], k)) MAP(T, sign, copysign##f(a[i], b[i])) \
  MAP(T, scale, (a[i] - k) / (b[0] - k)) MAP(T, fraction, a[i] - (int)a[i]) \
  FOLD(T, int, rounded, 0, s + (int)round##f(a[i])) FOLD(T, int, ceilings, 0, s + (int)ceil##f(a[i])) \
  FOLD(T, long, floors, 0, s + (long)floor##f(a[i]))

INTEGER(int8_t) INTEGER(uint8_t) INTEGER(int16_t) INTEGER(uint16_t)
INTEGER(int32_t) INTEGER(uint32_t) INTEGER(int64_t) INTEGER(uint64_t)
FLOAT(float, f) FLOAT(double, )
