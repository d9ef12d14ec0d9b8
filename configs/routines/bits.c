// Carry-less products, checksums, and bits moved by a mask. The time that they take does not depend on their values.
#include "routines.h"

#if defined(__PCLMUL__)
#include <wmmintrin.h>
static inline wide carryless(uint64_t a, uint64_t b) { return (wide)_mm_clmulepi64_si128(_mm_cvtsi64_si128(a), _mm_cvtsi64_si128(b), 0); }
#elif defined(__ARM_FEATURE_AES)
#include <arm_neon.h>
static inline wide carryless(uint64_t a, uint64_t b) { return vmull_p64(a, b); }
#elif defined(__riscv_zbc)
static inline wide carryless(uint64_t a, uint64_t b) { return (wide)__builtin_riscv_clmulh_64(a, b) << 64 | __builtin_riscv_clmul_64(a, b); }
#else
// Where only every fifth bit is set, an ordinary product has room for its carries.
static inline wide carryless(uint64_t a, uint64_t b) {
  const uint64_t fifths = 0x1084210842108421;
  wide product = 0;
#pragma GCC unroll 5
  for (int place = 0; place < 5; place++) {
    wide part = 0;
#pragma GCC unroll 5
    for (int own = 0; own < 5; own++) part ^= (wide)(a & fifths << own) * (b & fifths << (place + 5 - own) % 5);
    product |= part & ((wide)fifths << 65 | fifths) << place;
  }
  return product;
}
#endif

void forklift_clmul(wide *values, long bits) {
  wide a = values[0], b = values[1];
  values[0] = carryless(a, b) ^ (carryless(a >> 64, b) ^ carryless(a, b >> 64)) << 64;
}

// `polynomial` has its highest power in the lowest bit.
static inline uint32_t remainder_of(uint32_t polynomial, uint64_t pending, int bits) {
  for (; bits > 0; bits--) pending = pending >> 1 ^ (polynomial & -(pending & 1));
  return pending;
}

#define BY_WIDTH(of8, of16, of32, of64) (bits == 8 ? of8 : bits == 16 ? of16 : bits == 32 ? of32 : of64)
#define ON_ARM(kind) BY_WIDTH(__builtin_arm_##kind##b(sum, data), __builtin_arm_##kind##h(sum, data), \
                              __builtin_arm_##kind##w(sum, data), __builtin_arm_##kind##d(sum, data))

void forklift_crc32(wide *values, long bits) {
  uint64_t sum = values[0], data = values[1];
#if defined(__ARM_FEATURE_CRC32)
  values[0] = ON_ARM(crc32);
#else
  values[0] = remainder_of(0xedb88320, sum ^ data, bits);
#endif
}

void forklift_crc32c(wide *values, long bits) {
  uint64_t sum = values[0], data = values[1];
#if defined(__ARM_FEATURE_CRC32)
  values[0] = ON_ARM(crc32c);
#elif defined(__SSE4_2__)
  values[0] = BY_WIDTH(__builtin_ia32_crc32qi(sum, data), __builtin_ia32_crc32hi(sum, data), __builtin_ia32_crc32si(sum, data),
                       __builtin_ia32_crc32di(sum, data));
#else
  values[0] = remainder_of(0x82f63b78, sum ^ data, bits);
#endif
}

void forklift_pdep(wide *values, long bits) {
  uint64_t value = values[0], mask = values[1], spread = 0;
#if defined(__BMI2__)
  spread = __builtin_ia32_pdep_di(value, mask);
#else
  for (int at = 0; at < bits; at++, value >>= mask & 1, mask >>= 1) spread |= (value & mask & 1) << at;
#endif
  values[0] = spread;
}

void forklift_pext(wide *values, long bits) {
  uint64_t value = values[0], mask = values[1], packed = 0;
#if defined(__BMI2__)
  packed = __builtin_ia32_pext_di(value, mask);
#else
  for (int at = bits - 1; at >= 0; at--) packed = packed << (mask >> at & 1) | ((value & mask) >> at & 1);
#endif
  values[0] = packed;
}
