// Comparisons of a pattern with a text, each in a vector of lanes of `bits`. Their lengths follow them.
// The result has a bit for each lane of the text.
#include "routines.h"

static inline long lane_at(wide lanes, long bits, long index, int is_signed) {
  uint64_t top = (uint64_t)(lanes >> bits * index) << (64 - bits);
  return is_signed ? (int64_t)top >> (64 - bits) : (long)(top >> (64 - bits));
}

#define MATCH(name, is_signed, ...) \
  void forklift_match_##name(wide *values, long bits) { \
    enum { SIGNED = is_signed }; \
    long n_lanes = 128 / bits, all = 0; \
    long n_pattern = values[2] < (wide)n_lanes ? (long)values[2] : n_lanes, n_text = values[3] < (wide)n_lanes ? (long)values[3] : n_lanes; \
    for (long at = 0, holds; at < n_lanes; all |= holds << at++) { __VA_ARGS__; } \
    values[0] = all; \
  }
#define PATTERN(index) lane_at(values[0], bits, index, SIGNED)
#define TEXT(index) lane_at(values[1], bits, index, SIGNED)
#define IN_A_RANGE holds = 0; for (long i = 1; i < n_pattern; i += 2) holds |= at < n_text && PATTERN(i - 1) <= TEXT(at) && TEXT(at) <= PATTERN(i)

MATCH(any, 0, holds = 0; for (long i = 0; i < n_pattern; i++) holds |= at < n_text && PATTERN(i) == TEXT(at))
MATCH(uranges, 0, IN_A_RANGE)
MATCH(sranges, 1, IN_A_RANGE)
// Past the ends of both, they are equal.
MATCH(each, 0, holds = at < n_pattern && at < n_text ? PATTERN(at) == TEXT(at) : at >= n_pattern && at >= n_text)
// The pattern starts there, and may run on past the end of the vector.
MATCH(start, 0, holds = 1; for (long i = 0; i < n_pattern && at + i < n_lanes; i++) holds &= at + i < n_text && PATTERN(i) == TEXT(at + i))
