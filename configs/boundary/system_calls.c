// `syscall`, and the instruction. Each call is known by its place in the lists of boundary.h, which each side numbers for itself.
#include "boundary.h"
#include <errno.h>
#include <unistd.h>

#define POSITION(name) CALL_##name,
enum { SAME_CALLS(POSITION) CONVERTED_CALLS(POSITION) N_CALLS };

static long converted_call(size_t call, long a, long b, long c, long d, long e, long f) {
  switch (call) {
    case CALL_openat: return LIBC(openat)(a, (void *)b, c, d);
    case CALL_fstat: return LIBC(fstat)(a, (void *)b);
    case CALL_newfstatat: return LIBC(fstatat)(a, (void *)b, (void *)c, d);
    case CALL_fcntl: return LIBC(fcntl)(a, b, c);
    case CALL_pipe2: return LIBC(pipe2)((void *)a, b);
    case CALL_mmap: return (long)LIBC(mmap)((void *)a, b, c, d, e, f);
    case CALL_mprotect: return LIBC(mprotect)((void *)a, b, c);
    case CALL_epoll_ctl: return LIBC(epoll_ctl)(a, b, c, (void *)d);
    case CALL_epoll_pwait: return LIBC(epoll_pwait)(a, (void *)b, c, d, (void *)e);
    case CALL_prctl: return LIBC(prctl)(a, b, c, d, e);
    // Programs are ready for a kernel that lacks openat2.
    default: return errno = ENOSYS, -1;
  }
}

long LIBC(syscall)(long number, long a, long b, long c, long d, long e, long f) {
  for (size_t call = 0; call < N_CALLS; call++) {
    if (number != forklift_source.system_calls[call]) continue;
    // Only the three targets are known to share these calls' constants.
    if (!forklift_source.elf_machine && (call == CALL_ioctl || call == CALL_mmap)) break;
    return call < CALL_openat ? syscall(forklift_target.system_calls[call], a, b, c, d, e, f) : converted_call(call, a, b, c, d, e, f);
  }
  if (number && number == forklift_source.probing_call) return errno = ENOSYS, -1;
  forklift_fail("this system call, number %ld, is not supported", number);
}

static inline int is_known_call(long number) {
  for (size_t call = 0; call < N_CALLS; call++)
    if (number == forklift_source.system_calls[call]) return 1;
  return number == forklift_source.probing_call;
}

// With the kernel's way of failing.
long forklift_system_call(long number, long a, long b, long c, long d, long e, long f) {
  int before = errno;
  long result = LIBC(syscall)(number, a, b, c, d, e, f);
  if (result == -1) result = -errno;
  errno = before;
  return result;
}
