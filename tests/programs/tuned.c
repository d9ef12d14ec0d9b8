// Code as it is tuned for one ISA: it asks what the processor has, and then uses ciphers, checksums and rare lanes.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static volatile uint64_t seed = 0x0123456789abcdef;
#define SHOW(value) ({ uint64_t words[2] = {0}; __auto_type own = value; memcpy(words, &own, sizeof own); printf("%016lx%016lx\n", words[1], words[0]); })

#if defined(__x86_64__)
#include <immintrin.h>

__attribute__((target("avx512f"), noinline)) static long widest(void) { return _mm512_reduce_add_epi64(_mm512_set1_epi64(seed)); }

__attribute__((target("aes,pclmul,avx2,bmi2,f16c,cx16"))) static void tuned(void) {
  __m128i a = _mm_set_epi64x(seed, ~seed * 3), b = _mm_set_epi64x(seed * 5, seed >> 3);
  SHOW(_mm_aesdeclast_si128(_mm_aesenc_si128(a, b), _mm_aeskeygenassist_si128(a, 1)));
  SHOW(_mm_clmulepi64_si128(a, b, 0x10));
  SHOW(_mm_crc32_u64(7, seed) + _pdep_u64(seed, seed * 9));
  SHOW(_mm_cmpistri(_mm_set1_epi8(seed >> 16), a, _SIDD_CMP_EQUAL_ANY));
  SHOW(_mm_cvtps_ph(_mm_set_ps(seed, 1e-7f * (seed & 3), 0.1f, -(float)(seed & 255)), 0));
  static const int table[] = {3, 1, 4, 1, 5, 9, 2, 6};
  SHOW(_mm_i32gather_epi32(table, _mm_and_si128(a, _mm_set1_epi32(7)), 4));
  static unsigned __int128 pair = 5;
  SHOW(__sync_val_compare_and_swap(&pair, 5, (unsigned __int128)seed << 70) + __sync_val_compare_and_swap(&pair, 5, 6));
  char text[] = "overlap", *to = text + 6, *from = text + 4;
  long count = 5;
  __asm__ volatile("std; rep movsb; cld" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
  puts(text);
}

int main(void) {
  printf("%ld\n", __builtin_cpu_supports("avx512f") ? widest() : seed * 8);
  if (__builtin_cpu_supports("aes") && __builtin_cpu_supports("avx2")) tuned();
}

#elif defined(__aarch64__)
#include <arm_acle.h>
#include <arm_neon.h>
#include <sys/auxv.h>

__attribute__((noinline)) static long scalable(void) {
  long count;
  __asm__(".arch_extension sve\ncntd %0" : "=r"(count));
  return count > 0;
}

int main(void) {
  unsigned long has = getauxval(AT_HWCAP);
  printf("%ld\n", has & HWCAP_SVE ? scalable() : 1);
  if (!(has & HWCAP_AES && has & HWCAP_CRC32)) return 1;
  uint8x16_t a = (uint8x16_t)(uint64x2_t){seed, ~seed * 3}, b = (uint8x16_t)(uint64x2_t){seed * 5, seed >> 3};
  SHOW(vaesmcq_u8(vaeseq_u8(a, b)));
  SHOW(vmull_p64(seed, seed * 7));
  SHOW(vsha256hq_u32((uint32x4_t)a, (uint32x4_t)b, (uint32x4_t)(a + b)));
  SHOW(__crc32d(7, seed));
  SHOW(vqrdmulhq_s16((int16x8_t)a, (int16x8_t)b));
  SHOW(vqrshrun_n_s16((int16x8_t)a, 3));
  SHOW(vrsqrteq_f32(vcvtq_f32_u32((uint32x4_t)a)));
  static unsigned __int128 pair = 5;
  SHOW(__sync_val_compare_and_swap(&pair, 5, (unsigned __int128)seed << 70) + __sync_val_compare_and_swap(&pair, 5, 6));
}

#else
__attribute__((noinline)) static uint64_t stir(uint64_t a, uint64_t b) { return a * 3 ^ (b | 1ul << (a & 63)); }
uint64_t (*volatile stirring)(uint64_t, uint64_t) = stir;

// Each needs more saved registers than the last.
__attribute__((noinline)) static uint64_t one(uint64_t a) { return stirring(a, 1) + a; }
__attribute__((noinline)) static uint64_t six(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f) {
  return stirring(one(a), b) + a * b + c * d + (e ^ f) + stirring(c, f) * e + d;
}

int main(void) {
  for (int i = 0; i < 4; i++) SHOW(six(seed, i, seed >> i, 3, seed * i, 5));
}
#endif
