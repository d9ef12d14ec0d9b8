// What lifted code asks of the machine that it runs on.
#include "boundary.h"
#include <errno.h>
#include <sched.h>
#include <sys/auxv.h>

// `excess` is how far past a multiple of its size an atomic access lies.
void forklift_require_aligned(long excess) {
#ifndef __x86_64__
  if (excess) forklift_stop("a misaligned atomic access");
#endif
}

// Passes on to the caller's frame what a function has changed in its copy of the stack arguments.
void forklift_write_back(char *original, const char *copy, const char *pristine, size_t size) {
  for (size_t i = 0; i < size; i++)
    if (copy[i] != pristine[i]) original[i] = copy[i];
}

// A compare and exchange of 16 bytes. Returns whether it stored.
long forklift_swap_pair(wide *place, uint64_t expected_low, uint64_t expected_high, uint64_t low, uint64_t high) {
#if defined(__x86_64__)
  _Bool is_equal;
  __asm__ volatile("lock cmpxchg16b %1" : "=@ccz"(is_equal), "+m"(*place), "+a"(expected_low), "+d"(expected_high) : "b"(low), "c"(high) : "memory");
  return is_equal;
#elif defined(__aarch64__)
  wide expected = (wide)expected_high << 64 | expected_low;
  long is_equal = __atomic_compare_exchange_n(place, &expected, (wide)high << 64 | low, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  return __atomic_thread_fence(__ATOMIC_SEQ_CST), is_equal;
#else
  // There is no such instruction, so all of these take turns. A signal's handler must not wait for its own thread.
  static int is_taken;
  sigset_t all, old;
  volatile uint64_t *words = (uint64_t *)place;
  sigfillset(&all), sigprocmask(SIG_BLOCK, &all, &old);
  while (__atomic_exchange_n(&is_taken, 1, __ATOMIC_SEQ_CST)) sched_yield();
  int is_equal = words[0] == expected_low && words[1] == expected_high;
  if (is_equal) words[0] = low, words[1] = high;
  __atomic_store_n(&is_taken, 0, __ATOMIC_SEQ_CST), sigprocmask(SIG_SETMASK, &old, 0);
  return is_equal;
#endif
}

unsigned long LIBC(getauxval)(unsigned long kind) {
  switch (kind) {
    case AT_HWCAP: return forklift_source.capabilities;
    case AT_HWCAP2: return 0;
    case AT_PHDR: case AT_PHENT: case AT_PHNUM: case AT_BASE: case AT_ENTRY: case AT_PLATFORM: forklift_stop("this request to getauxval");
    // There is no vDSO that the source could call.
    case AT_SYSINFO_EHDR: return errno = ENOENT, 0;
    default: return getauxval(kind);
  }
}

unsigned long LIBC(__getauxval)(unsigned long kind) { return LIBC(getauxval)(kind); }
