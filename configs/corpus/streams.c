// Straight-line work on neighbouring bytes, words and fields, which compilers turn into shuffles and lane moves.
#include <stdint.h>

#define FOUR(step) step(0) step(1) step(2) step(3)
#define EIGHT(step) FOUR(step) step(4) step(5) step(6) step(7)
#define ROTATED(x, by) ((x) << (by) | (x) >> (8 * sizeof(x) - (by)))

#define SPREAD(i) out[i] = word >> 8 * i;
#define GATHER(i) out[i] = in[3 * i + 1];
#define MIRROR(i) out[i] = in[7 - i];
#define SLIDE(i) out[i] = in[i + 1] + in[i];
#define LOOK_UP(i) out[i] += table[in[i]];
#define MIX(i) out[i] = ROTATED(in[i] + in[(i + 1) % 4], 3) ^ in[(i + 2) % 4];
#define HALVE(i) out[i] = in[i] >= limit ? in[i] - limit : 0;
#define BIT(i) out[i] = word >> i & 1;
#define PACK(i) word |= (uint64_t)(in[i] != 0) << i;

#define STREAM(T, U) \
  void spread_##T##U(T *restrict out, U word) { FOUR(SPREAD) } \
  void gather_##T##U(T *restrict out, const U *in) { EIGHT(GATHER) } \
  void mirror_##T##U(T *restrict out, const U *in) { EIGHT(MIRROR) } \
  void slide_##T##U(T *restrict out, const U *in) { EIGHT(SLIDE) } \
  void look_up_##T##U(T *restrict out, const uint8_t *in, const U *table) { EIGHT(LOOK_UP) } \
  void mix_##T##U(T *restrict out, const U *in) { FOUR(MIX) } \
  void halve_##T##U(T *restrict out, const U *in, unsigned limit) { EIGHT(HALVE) } \
  void bits_##T##U(T *restrict out, U word) { EIGHT(BIT) } \
  T pack_##T##U(const U *in) { uint64_t word = 0; EIGHT(PACK) return word; } \
  void swap_##T##U(T *restrict out, U *in) { out[0] = in[1]; out[1] = in[0]; in[0]++; in[1]--; } \
  void count_##T##U(T *restrict out, U *in, U n) { out[0] += n; out[1] -= n; in[0] = in[2]; in[1] = in[2]; in[3] = ~in[5]; } \
  void weigh_##T##U(T *restrict out, const U *in, int n) { for (int i = 0; i < n; i++) out[i] = (in[i] == 0 ? 1 : in[i]) << 8; } \
  void prefix_##T##U(T *restrict out, const U *in, int n) { T sum = 0; for (int i = 0; i < n; i++) out[i] = sum = in[i] + in[i + 1] - sum; }

#define FROM_ANY(T) STREAM(T, uint8_t) STREAM(T, uint16_t) STREAM(T, int32_t) STREAM(T, uint64_t)
FROM_ANY(uint8_t) FROM_ANY(uint16_t) FROM_ANY(uint32_t) FROM_ANY(int64_t)
