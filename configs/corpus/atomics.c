// Atomic operations at each width, and the bit tricks that have instructions of their own.
#include <math.h>
#include <stdint.h>

#define ORDER __ATOMIC_SEQ_CST
#define PLACES(T, name, value) \
  T name##_##T(T *p, T a, T b) { return value; } \
  T name##_in_##T(T *q, long i, T a, T b) { T *p = q + i; return value; } \
  T name##_on_##T(T a, T b) { T *p = &shared_##T; return value; }
#define UPDATE(T, op) \
  PLACES(T, op, __atomic_fetch_##op(p, a, ORDER)) PLACES(T, just_##op, (__atomic_fetch_##op(p, a, ORDER), b)) \
  PLACES(T, step_##op, !__atomic_##op##_fetch(p, 1, ORDER))

#define INTEGER(T) T shared_##T; \
  UPDATE(T, add) UPDATE(T, sub) UPDATE(T, and) UPDATE(T, or) UPDATE(T, xor) UPDATE(T, nand) \
  PLACES(T, load, __atomic_load_n(p, ORDER)) PLACES(T, store, (__atomic_store_n(p, a, ORDER), b)) \
  PLACES(T, clear, (__atomic_store_n(p, 0, ORDER), b)) PLACES(T, swap, __atomic_exchange_n(p, a, ORDER)) \
  PLACES(T, compare, __atomic_compare_exchange_n(p, &a, b, 0, ORDER, ORDER) ? 0 : a) \
  PLACES(T, lowest, (*p & -*p) + (a & -a)) PLACES(T, rest, (*p & (*p - 1)) + (a & (a - 1))) \
  PLACES(T, through, (*p ^ (*p - 1)) + (a ^ (a - 1))) PLACES(T, below, (*p & (((T)1 << b) - 1)) + (a & (((T)1 << b) - 1))) \
  PLACES(T, turn, a << (b & (8 * sizeof a - 1)) | a >> (-b & (8 * sizeof a - 1))) \
  PLACES(T, high, (unsigned __int128)a * *p >> 64) PLACES(T, reverse, __builtin_bswap64(*p))

INTEGER(uint8_t) INTEGER(uint16_t) INTEGER(uint32_t) INTEGER(uint64_t)

int kind(double a, float b) { return fpclassify(a) + isnormal(b) + isfinite(a) + isless(a, b) + signbit(b); }
double whole(double a, float b) { return rint(a) + nearbyintf(b) + lrint(a) + lround(b); }
