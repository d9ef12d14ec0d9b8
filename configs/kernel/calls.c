// A static executable's system calls.
#include "kernel.h"
#include <poll.h>
#include <sys/inotify.h>
#include <sys/time.h>
#include <time.h>
#include <utime.h>

// Newer than some headers, and the same on every ISA. Programs are ready for a kernel that lacks it.
enum { FCHMODAT2 = 452 };
enum { SET_FS = 0x1002, GET_FS = 0x1003 };

static const short plain_numbers[] = {0, PLAIN_CALLS(NUMBER_OF)};

// The other requests are about features that the fixed processor lacks.
static long control_processor(long request, uintptr_t argument) {
  switch (request) {
    case SET_FS: return forklift_own_thread_pointer = argument, 0;
    case GET_FS: return *(uintptr_t *)argument = forklift_own_thread_pointer, 0;
    case SET_FS - 1: case GET_FS + 1: forklift_stop("the GS register");
    default: return -EINVAL;
  }
}

// The target's library has each of these as a function, which fails by errno.
static long old_call(enum kernel_call kind, long a, long b, long c, long d) {
  void *first = (void *)a, *second = (void *)b;
  switch (kind) {
    case KERNEL_open: return LIBC(open)(first, b, c);
    case KERNEL_creat: return creat(first, b);
    case KERNEL_stat: return LIBC(stat)(first, second);
    case KERNEL_lstat: return LIBC(lstat)(first, second);
    case KERNEL_access: return access(first, b);
    case KERNEL_mkdir: return mkdir(first, b);
    case KERNEL_rmdir: return rmdir(first);
    case KERNEL_mknod: return mknod(first, b, (unsigned)c);
    case KERNEL_link: return link(first, second);
    case KERNEL_unlink: return unlink(first);
    case KERNEL_symlink: return symlink(first, second);
    case KERNEL_readlink: return readlink(first, second, c);
    case KERNEL_rename: return rename(first, second);
    case KERNEL_renameat: return renameat(a, second, c, (void *)d);
    case KERNEL_chmod: return chmod(first, b);
    case KERNEL_chown: return chown(first, b, c);
    case KERNEL_lchown: return lchown(first, b, c);
    case KERNEL_utime: return utime(first, second);
    case KERNEL_utimes: return utimes(first, second);
    case KERNEL_futimesat: return futimesat(a, second, (void *)c);
    case KERNEL_pipe: return pipe(first);
    case KERNEL_dup2: return dup2(a, b);
    case KERNEL_poll: return poll(first, (unsigned)b, c);
    case KERNEL_epoll_create: return epoll_create(a);
    case KERNEL_epoll_wait: return LIBC(epoll_wait)(a, second, c, d);
    case KERNEL_inotify_init: return inotify_init();
    case KERNEL_eventfd: return syscall(SYS_eventfd2, a, 0);
    case KERNEL_signalfd: return syscall(SYS_signalfd4, a, b, c, 0);
    case KERNEL_pause: return pause();
    case KERNEL_alarm: return alarm(a);
    case KERNEL_time: return time(first);
    case KERNEL_getpgrp: return getpgrp();
    default: __builtin_unreachable();
  }
}

static long unlisted_call(long number, long a, long b, long c, long d, long e, long f) {
  if (number == FCHMODAT2) return -ENOSYS;
  if (is_known_call(number)) return forklift_system_call(number, a, b, c, d, e, f);
  const char *name = (unsigned long)number < MOST_CALLS ? forklift_call_names[number] : 0;
  if (name) forklift_fail("the system call `%s` is not supported", name);
  forklift_fail("this system call, number %ld, is not supported", number);
}

static long make_call(long number, long a, long b, long c, long d, long e, long f) {
  enum kernel_call kind = (unsigned long)number < MOST_CALLS ? forklift_call_kinds[number] : UNLISTED;
  switch (kind) {
    case UNLISTED: return unlisted_call(number, a, b, c, d, e, f);
    case KERNEL_clone: return forklift_clone(0, 0, 0, a, (char *)b, (int *)c, d, e);
    case KERNEL_fork: return forklift_clone(0, 0, 0, SIGCHLD, 0, 0, 0, 0);
    case KERNEL_vfork: return vfork_result();
    case KERNEL_exit: return exit_thread(a);
    case KERNEL_set_tid_address: return set_tid_address((int *)a);
    case KERNEL_munmap: return unmap((char *)a, b);
    case KERNEL_rt_sigaction: return set_action((int)a, (void *)b, (void *)c, d);
    case KERNEL_sigaltstack: return or_error(LIBC(sigaltstack)((void *)a, (void *)b));
    case KERNEL_semctl: return or_error(LIBC(semctl)(a, b, c, (void *)d));
    // The target's vDSO serves this one.
    case KERNEL_clock_gettime: return b ? or_error(clock_gettime(a, (void *)b)) : NATIVE_CALL(clock_gettime, a, b);
    case KERNEL_select: return or_error(select(a, (void *)b, (void *)c, (void *)d, (void *)e));
    case KERNEL_arch_prctl: return control_processor((int)a, b);
    case KERNEL_clone3: case KERNEL_rseq: return -ENOSYS;
    default: return or_error(kind < COUNT(plain_numbers) ? syscall(plain_numbers[kind], a, b, c, d, e, f) : old_call(kind, a, b, c, d));
  }
}

// A handler's calls may come between a failure and the reading of its errno.
long forklift_enter_kernel(long number, long a, long b, long c, long d, long e, long f, uintptr_t site) {
  int error = errno;
  forklift_calling_at = site;
  long result = make_call(number, a, b, c, d, e, f);
  return forklift_calling_at = 0, errno = error, result;
}
