// Steps of AES, SM4, SHA-1 and SHA-256. They use no table, so the time that they take does not depend on their values.
#include "routines.h"

#define UNROLLED _Pragma("GCC unroll 16")
#define PART static inline __attribute__((always_inline))

// Sixteen elements of GF(2^8). Each plane holds one bit of them all.
struct planes { uint32_t bit[8]; };

// Each is an 8 by 8 matrix of bits.
PART uint64_t transposed(uint64_t rows) {
  const uint64_t masks[] = {0x00aa00aa00aa00aa, 0x0000cccc0000cccc, 0x00000000f0f0f0f0};
  UNROLLED for (int step = 0; step < 3; step++) {
    uint64_t swapped = (rows ^ rows >> (7 << step)) & masks[step];
    rows ^= swapped ^ swapped << (7 << step);
  }
  return rows;
}

PART struct planes to_planes(wide bytes) {
  uint64_t low = transposed(bytes), high = transposed(bytes >> 64);
  struct planes x;
  UNROLLED for (int i = 0; i < 8; i++) x.bit[i] = (low >> 8 * i & 255) | (high >> 8 * i & 255) << 8;
  return x;
}

PART wide to_bytes(struct planes x) {
  uint64_t low = 0, high = 0;
  UNROLLED for (int i = 0; i < 8; i++) low |= (uint64_t)(x.bit[i] & 255) << 8 * i, high |= (uint64_t)(x.bit[i] >> 8 & 255) << 8 * i;
  return (wide)transposed(high) << 64 | transposed(low);
}

PART struct planes times(struct planes a, struct planes b, int modulus) {
  uint32_t terms[15] = {0};
  UNROLLED for (int i = 0; i < 8; i++) UNROLLED for (int j = 0; j < 8; j++) terms[i + j] ^= a.bit[i] & b.bit[j];
  UNROLLED for (int i = 14; i >= 8; i--) UNROLLED for (int j = 0; j < 8; j++) terms[i - 8 + j] ^= terms[i] & -(modulus >> j & 1);
  UNROLLED for (int i = 0; i < 8; i++) a.bit[i] = terms[i];
  return a;
}

PART struct planes squared(struct planes x, int count, int modulus) {
  UNROLLED for (; count > 0; count--) x = times(x, x, modulus);
  return x;
}

// As the 254th power.
PART struct planes inverse(struct planes x, int modulus) {
  struct planes x2 = squared(x, 1, modulus), x3 = times(x2, x, modulus), x12 = squared(x3, 2, modulus);
  return times(squared(times(x12, x3, modulus), 4, modulus), times(x12, x2, modulus), modulus);
}

// The sum of the turns to the left that `turns` has a bit for, and of `constant`.
PART struct planes affine(struct planes x, int turns, int constant) {
  struct planes y;
  UNROLLED for (int i = 0; i < 8; i++) {
    y.bit[i] = -(constant >> i & 1);
    UNROLLED for (int turn = 0; turn < 8; turn++) y.bit[i] ^= x.bit[(i - turn) & 7] & -(turns >> turn & 1);
  }
  return y;
}

#if defined(__AES__)
#include <wmmintrin.h>
#define NO_KEY _mm_setzero_si128()
void forklift_aes_round(wide *values, long bits) { values[0] = (wide)_mm_aesenclast_si128((__m128i)values[0], NO_KEY); }
void forklift_aes_unround(wide *values, long bits) { values[0] = (wide)_mm_aesdeclast_si128((__m128i)values[0], NO_KEY); }
void forklift_aes_mix(wide *values, long bits) { forklift_aes_unround(values, bits), values[0] = (wide)_mm_aesenc_si128((__m128i)values[0], NO_KEY); }
void forklift_aes_unmix(wide *values, long bits) { values[0] = (wide)_mm_aesimc_si128((__m128i)values[0]); }
#elif defined(__ARM_FEATURE_AES)
#include <arm_neon.h>
void forklift_aes_round(wide *values, long bits) { values[0] = (wide)vaeseq_u8((uint8x16_t)values[0], vdupq_n_u8(0)); }
void forklift_aes_unround(wide *values, long bits) { values[0] = (wide)vaesdq_u8((uint8x16_t)values[0], vdupq_n_u8(0)); }
void forklift_aes_mix(wide *values, long bits) { values[0] = (wide)vaesmcq_u8((uint8x16_t)values[0]); }
void forklift_aes_unmix(wide *values, long bits) { values[0] = (wide)vaesimcq_u8((uint8x16_t)values[0]); }
#else
enum { AES_MODULUS = 0x11b };
#define IN_EACH_COLUMN(word) ((wide)(word) * (~(wide)0 / UINT32_MAX))

// Row r moves by r times `step` columns.
PART wide with_rows_shifted(wide block, int step) {
  wide shifted = block & IN_EACH_COLUMN(255);
  UNROLLED for (int row = 1; row < 4; row++) {
    int count = 32 * (row * step % 4);
    shifted |= (block >> count | block << (128 - count)) & IN_EACH_COLUMN(255u << 8 * row);
  }
  return shifted;
}

PART wide with_columns_turned(wide block, int rows) {
  wide staying = IN_EACH_COLUMN(UINT32_MAX >> 8 * rows);
  return (block >> 8 * rows & staying) | (block << (32 - 8 * rows) & ~staying);
}

PART wide doubled(wide block) {
  wide carries = block >> 7 & IN_EACH_COLUMN(0x01010101);
  return (block ^ carries << 7) << 1 ^ carries * (AES_MODULUS & 255);
}

void forklift_aes_round(wide *values, long bits) {
  values[0] = to_bytes(affine(inverse(to_planes(with_rows_shifted(values[0], 1)), AES_MODULUS), 0x1f, 0x63));
}

void forklift_aes_unround(wide *values, long bits) {
  values[0] = to_bytes(inverse(affine(to_planes(with_rows_shifted(values[0], 3)), 0x4a, 0x05), AES_MODULUS));
}

void forklift_aes_mix(wide *values, long bits) {
  wide next = with_columns_turned(values[0], 1), pairs = values[0] ^ next;
  values[0] = doubled(pairs) ^ next ^ with_columns_turned(pairs, 2);
}

// Mixing four times changes nothing, and this is mixing twice, and once more.
void forklift_aes_unmix(wide *values, long bits) {
  values[0] ^= doubled(doubled(values[0] ^ with_columns_turned(values[0], 2)));
  forklift_aes_mix(values, bits);
}
#endif

PART uint32_t word_at(wide words, int lane) { return words >> 32 * lane; }
PART uint32_t turned(uint32_t word, int left) { return word << left | word >> (32 - left); }
PART uint32_t chosen(uint32_t by, uint32_t a, uint32_t b) { return (by & a) | (~by & b); }
PART uint32_t majority(uint32_t a, uint32_t b, uint32_t c) { return chosen(a ^ b, c, a); }
PART wide of_words(uint32_t top, uint32_t second, uint32_t third, uint32_t lowest) {
  return (wide)top << 96 | (wide)second << 64 | (wide)third << 32 | lowest;
}

// Four rounds, of the cipher or of its keys. The lowest lane comes first.
static void sm4(wide *values, int makes_keys) {
  for (int round = 0; round < 4; round++) {
    wide state = values[0];
    struct planes x = to_planes(word_at(state, 1) ^ word_at(state, 2) ^ word_at(state, 3) ^ word_at(values[1], round));
    uint32_t y = to_bytes(affine(inverse(affine(x, 0xcb, 0xd3), 0x1f5), 0xcb, 0xd3));
    y ^= makes_keys ? turned(y, 13) ^ turned(y, 23) : turned(y, 2) ^ turned(y, 10) ^ turned(y, 18) ^ turned(y, 24);
    values[0] = state >> 32 | (wide)(y ^ word_at(state, 0)) << 96;
  }
}

void forklift_sm4_rounds(wide *values, long bits) { sm4(values, 0); }
void forklift_sm4_keys(wide *values, long bits) { sm4(values, 1); }

// Four rounds on A, B, C and D, from the top lane down. The words have their constant added, and the first has E too.
#define SHA1(name, mixed) \
  void forklift_sha1_##name(wide *values, long bits) { \
    uint32_t a = word_at(values[0], 3), b = word_at(values[0], 2), c = word_at(values[0], 1), d = word_at(values[0], 0), e = 0; \
    UNROLLED for (int lane = 3; lane >= 0; lane--) { \
      uint32_t next = turned(a, 5) + (mixed) + e + word_at(values[1], lane); \
      e = d, d = c, c = turned(b, 30), b = a, a = next; \
    } \
    values[0] = of_words(a, b, c, d); \
  }

SHA1(choose, chosen(b, c, d)) SHA1(parity, b ^ c ^ d) SHA1(majority, majority(b, c, d))

// Two rounds. It takes C, D, G and H, then A, B, E and F, and two words in the lowest lanes. It gives the new A, B, E and F.
void forklift_sha256_rounds(wide *values, long bits) {
  uint32_t a = word_at(values[1], 3), b = word_at(values[1], 2), e = word_at(values[1], 1), f = word_at(values[1], 0);
  uint32_t c = word_at(values[0], 3), d = word_at(values[0], 2), g = word_at(values[0], 1), h = word_at(values[0], 0);
  UNROLLED for (int lane = 0; lane < 2; lane++) {
    uint32_t first = h + (turned(e, 26) ^ turned(e, 21) ^ turned(e, 7)) + chosen(e, f, g) + word_at(values[2], lane);
    uint32_t second = (turned(a, 30) ^ turned(a, 19) ^ turned(a, 10)) + majority(a, b, c);
    h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
  }
  values[0] = of_words(a, b, e, f);
}
