// For x86-64. A signal comes as the flag before a system call is read, and its handler asks where, as a C library's does.
#define _GNU_SOURCE
#include <asm/unistd.h>
#include <signal.h>

__asm__(".globl _start\n_start: call run\n"
        "call: mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rsi; xor %edx, %edx; mov $8, %r10d; syscall; ret\n"
        "point: cmpl $0, (%rdi); jne cancelled; mov $39, %eax; syscall\n"
        "point_end: ret\n"
        "cancelled: mov $-1, %rax; ret");

long call(long number, long a, const void *b), point(int *flag);
extern const char point_end[];

static void on_fault(int number, siginfo_t *info, ucontext_t *context) {
  const char *at = (char *)context->uc_mcontext.gregs[REG_RIP];
  call(__NR_exit_group, at >= (char *)point && at < point_end ? 7 : 1, 0);
}

void run(void) {
  enum { HAS_RESTORER = 0x4000000 };
  static int *volatile unmapped;
  static const struct { void *handler; long flags; void *restorer; long mask; } action = {on_fault, SA_SIGINFO | HAS_RESTORER, on_fault};
  call(__NR_rt_sigaction, SIGSEGV, &action);
  call(__NR_exit_group, point(unmapped), 0);
}
