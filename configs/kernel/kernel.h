// What stands in for the kernel under a static executable. It is compiled after the boundary and the loader.
//
// The target's C library runs beside the program's own, and must keep out of its way.
#include "loader.h"
#include <sched.h>

// With those of boundary.h, the system calls whose arguments mean the same on every target.
#define PLAIN_CALLS(X) \
  X(preadv) X(pwritev) X(preadv2) X(pwritev2) X(truncate) X(statfs) X(fstatfs) X(fadvise64) X(sync_file_range) X(tee) X(vmsplice) \
  X(chroot) X(fspick) X(quotactl) X(swapon) X(swapoff) X(acct) X(reboot) X(vhangup) X(personality) X(sethostname) X(setdomainname) \
  X(setxattr) X(lsetxattr) X(fsetxattr) X(getxattr) X(lgetxattr) X(fgetxattr) X(listxattr) X(llistxattr) X(flistxattr) \
  X(removexattr) X(lremovexattr) X(fremovexattr) X(epoll_create1) X(signalfd4) X(timerfd_create) X(timerfd_settime) X(timerfd_gettime) \
  X(getitimer) X(setitimer) X(timer_create) X(timer_settime) X(timer_gettime) X(timer_getoverrun) X(timer_delete) X(times) \
  X(clock_settime) X(clock_adjtime) X(settimeofday) X(adjtimex) X(rt_sigsuspend) X(rt_sigpending) X(rt_sigtimedwait) \
  X(sched_setparam) X(sched_getparam) X(sched_setscheduler) X(sched_getscheduler) X(sched_get_priority_max) X(sched_get_priority_min) \
  X(sched_rr_get_interval) X(setuid) X(setgid) X(setreuid) X(setregid) X(setresuid) X(setresgid) X(getresuid) X(getresgid) \
  X(setfsuid) X(setfsgid) X(getgroups) X(setgroups) X(getsid) X(getrlimit) X(setrlimit) X(set_robust_list) X(get_robust_list) \
  X(mq_open) X(mq_unlink) X(mq_timedsend) X(mq_timedreceive) X(mq_notify) X(mq_getsetattr) X(msgget) X(msgctl) X(msgsnd) X(msgrcv) \
  X(semget) X(semop) X(semtimedop) X(shmget) X(shmctl) X(shmat) X(shmdt) X(socket) X(socketpair) X(bind) X(listen) X(accept) \
  X(accept4) X(connect) X(getsockname) X(getpeername) X(sendto) X(recvfrom) X(sendmsg) X(recvmsg) X(sendmmsg) X(recvmmsg) \
  X(setsockopt) X(getsockopt) X(shutdown) X(brk) X(mremap) X(msync) X(mlockall) X(munlockall) X(process_vm_readv) \
  X(process_vm_writev) X(io_setup) X(io_destroy) X(io_submit) X(io_cancel) X(io_getevents) X(futex_waitv)
// Those that calls.c sees to, though boundary.h may list them too. The program is ready for a kernel that lacks the last two.
#define OWN_CALLS(X) \
  X(clone) X(exit) X(set_tid_address) X(munmap) X(rt_sigaction) X(sigaltstack) X(semctl) X(clock_gettime) X(clone3) X(rseq)
// Those that only x86-64 has, and one that RISC-V lacks.
#define OLD_CALLS(X) \
  X(open) X(creat) X(stat) X(lstat) X(access) X(mkdir) X(rmdir) X(mknod) X(link) X(unlink) X(symlink) X(readlink) X(rename) \
  X(chmod) X(chown) X(lchown) X(utime) X(utimes) X(futimesat) X(pipe) X(dup2) X(poll) X(select) X(epoll_create) X(epoll_wait) \
  X(inotify_init) X(eventfd) X(signalfd) X(pause) X(alarm) X(time) X(getpgrp) X(fork) X(vfork) X(arch_prctl)
#define RENAMING_CALLS(X) X(renameat)

#define KIND_OF(name) KERNEL_##name,
enum kernel_call { UNLISTED, PLAIN_CALLS(KIND_OF) OWN_CALLS(KIND_OF) OLD_CALLS(KIND_OF) RENAMING_CALLS(KIND_OF) };
enum { MOST_CALLS = 512 };

// By the source's number.
extern const uint8_t forklift_call_kinds[MOST_CALLS];
extern const char *const forklift_call_names[MOST_CALLS];

// As the kernel gives them: a failure is a negative number.
static inline long or_error(long result) { return result == -1 ? -errno : result; }
#define NATIVE_CALL(name, ...) or_error(syscall(SYS_##name, __VA_ARGS__))

extern __thread uintptr_t forklift_own_thread_pointer, forklift_own_global_pointer;

// See signals.c.
static void find_restorer(void);
static long set_action(long number, const void *action, void *old, size_t mask_bytes);
static void borrow_handlers(void), return_handlers(void);
static long keeping_actions(long (*run)(void *), void *argument);

// See threads.c. A thread starts with the registers that the system call carried, and its stack pointer.
typedef void thread_start(const uint64_t *registers, char *top);
long forklift_clone(thread_start *start, const uint64_t *registers, size_t n_registers, long flags, char *top, int *parent, long a, long b);
static long vfork_result(void);
static long set_tid_address(int *word);
static long unmap(char *start, size_t size);
static long exit_thread(long status);
