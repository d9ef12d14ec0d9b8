// What compilers call, and only some targets have.
#include "boundary.h"
#include <sys/auxv.h>

uintptr_t LIBC(__stack_chk_guard);

// As the library does it: random but for a zero byte, which stops string functions.
__attribute__((constructor(101))) static void choose_stack_guard(void) {
  memcpy((char *)&LIBC(__stack_chk_guard) + 1, (void *)getauxval(AT_RANDOM), sizeof(uintptr_t) - 1);
}

// Some of these are full barriers, which LLVM's strongest order alone is not.
#define ORDER __ATOMIC_SEQ_CST
#ifdef __x86_64__
#define FULL(update) (update)
#else
#define FULL(update) ({ __auto_type result = (update); __atomic_thread_fence(ORDER); result; })
#endif
#define SWAP_IF(place, expected, value) FULL(__atomic_compare_exchange_n(place, expected, value, 0, ORDER, ORDER))
#define APPLY(op, place, value) FULL(__atomic_##op(place, value, ORDER))

#define OUTLINED(T, size, order) \
  T LIBC(__aarch64_cas##size##order)(T expected, T value, T *place) { SWAP_IF(place, &expected, value); return expected; } \
  T LIBC(__aarch64_swp##size##order)(T value, T *place) { return APPLY(exchange_n, place, value); } \
  T LIBC(__aarch64_ldadd##size##order)(T value, T *place) { return APPLY(fetch_add, place, value); } \
  T LIBC(__aarch64_ldclr##size##order)(T value, T *place) { return APPLY(fetch_and, place, ~value); } \
  T LIBC(__aarch64_ldeor##size##order)(T value, T *place) { return APPLY(fetch_xor, place, value); } \
  T LIBC(__aarch64_ldset##size##order)(T value, T *place) { return APPLY(fetch_or, place, value); }

#define UPDATE(T, size, op) \
  T LIBC(__atomic_fetch_##op##_##size)(T *place, T value) { return APPLY(fetch_##op, place, value); } \
  T LIBC(__sync_fetch_and_##op##_##size)(T *place, T value) { return APPLY(fetch_##op, place, value); } \
  T LIBC(__sync_##op##_and_fetch_##size)(T *place, T value) { return APPLY(op##_fetch, place, value); }

#define ATOMICS(T, size) \
  OUTLINED(T, size, _relax) OUTLINED(T, size, _acq) OUTLINED(T, size, _rel) OUTLINED(T, size, _acq_rel) OUTLINED(T, size, _sync) \
  UPDATE(T, size, add) UPDATE(T, size, sub) UPDATE(T, size, and) UPDATE(T, size, or) UPDATE(T, size, xor) UPDATE(T, size, nand) \
  T LIBC(__atomic_exchange_##size)(T *place, T value) { return APPLY(exchange_n, place, value); } \
  _Bool LIBC(__atomic_compare_exchange_##size)(T *place, T *expected, T value) { return SWAP_IF(place, expected, value); } \
  _Bool LIBC(__sync_bool_compare_and_swap_##size)(T *place, T expected, T value) { return SWAP_IF(place, &expected, value); } \
  T LIBC(__sync_val_compare_and_swap_##size)(T *place, T expected, T value) { SWAP_IF(place, &expected, value); return expected; }

ATOMICS(uint8_t, 1) ATOMICS(uint16_t, 2) ATOMICS(uint32_t, 4) ATOMICS(uint64_t, 8)

long forklift_swap_pair(wide *place, uint64_t expected_low, uint64_t expected_high, uint64_t low, uint64_t high);

// Two halves that were read apart are known to have been together only once an exchange finds them so.
static wide swap_pair_if(wide expected, wide value, wide *place) {
  for (wide seen = expected;; seen = *(volatile wide *)place) {
    wide stored = seen == expected ? value : seen;
    if (forklift_swap_pair(place, seen, seen >> 64, stored, stored >> 64)) return seen;
  }
}

#define PAIR(order) wide LIBC(__aarch64_cas16##order)(wide expected, wide value, wide *place) { return swap_pair_if(expected, value, place); }
PAIR(_relax) PAIR(_acq) PAIR(_rel) PAIR(_acq_rel) PAIR(_sync)
