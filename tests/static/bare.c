// A static executable with no C library: it sets up its own pointers, starts a thread, and makes a long jump.
#include <asm/unistd.h>
#include <linux/sched.h>

#if defined(__x86_64__)
__asm__("_start: mov $158, %eax; mov $0x1002, %edi; lea first+2048(%rip), %rsi; mov %rsi, (%rsi); syscall; call run\n"
        "call: mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rsi; mov %rcx, %rdx; syscall; ret\n"
        "spawn: mov %rdx, %r8; mov %r8, (%r8); mov %rcx, %r9; mov $56, %eax; syscall; test %eax, %eax; jnz 1f; call *%r9; 1: ret\n"
        "keep: mov (%rsp), %rax; lea 8(%rsp), %rdx; mov %rax, (%rdi); mov %rdx, 8(%rdi); mov %rbp, 16(%rdi); xor %eax, %eax; ret\n"
        "leap: mov 16(%rdi), %rbp; mov 8(%rdi), %rsp; mov %esi, %eax; push (%rdi); ret\n.globl _start");
#elif defined(__aarch64__)
__asm__("_start: adrp x0, first+2048; add x0, x0, :lo12:first+2048; msr tpidr_el0, x0; bl run\n"
        "call: mov x8, x0; mov x0, x1; mov x1, x2; mov x2, x3; svc 0; ret\n"
        "spawn: mov x9, x3; mov x3, x2; mov x8, 220; svc 0; cbnz x0, 1f; blr x9; 1: ret\n"
        "keep: mov x1, sp; stp x30, x1, [x0]; mov x0, 0; ret\n"
        "leap: ldp x30, x2, [x0]; mov sp, x2; mov x0, x1; br x30\n.globl _start");
#else
__asm__("_start: .option push; .option norelax; lla gp, __global_pointer$; .option pop; lla a0, first+2048; mv tp, a0; call run\n"
        "call: mv a7, a0; mv a0, a1; mv a1, a2; mv a2, a3; ecall; ret\n"
        "spawn: mv t1, a3; mv a3, a2; li a7, 220; ecall; bnez a0, 1f; jalr t1; 1: ret\n"
        "keep: sd ra, 0(a0); sd sp, 8(a0); sd s0, 16(a0); li a0, 0; ret\n"
        "leap: ld ra, 0(a0); ld sp, 8(a0); ld s0, 16(a0); mv a0, a1; ret\n.globl _start");
#endif

long call(long number, long a, long b, long c), spawn(long flags, void *stack, void *thread_pointer, void (*start)(void));
__attribute__((returns_twice)) int keep(long *buffer);
_Noreturn void leap(long *buffer, int value);

_Alignas(16) char first[4096], second[4096], stack[1 << 17];
static __thread char own;
static volatile char others;
static long buffer[3];

// It starts as `keep` does, but is an ordinary function.
static void *volatile traces[2];
__attribute__((noinline)) static double traced(double value) {
  traces[0] = __builtin_return_address(0), traces[1] = __builtin_dwarf_cfa();
  return value * 2;
}

static void in_thread(void) { own = 't', others = own, call(__NR_exit, 0, 0, 0); }

void run(void) {
  own = 'm';
  spawn(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS, stack + sizeof stack, second + 2048, in_thread);
  while (!others) call(__NR_sched_yield, 0, 0, 0);
  int value = keep(buffer);
  if (!value) leap(buffer, 'j');
  call(__NR_write, 1, (long)(char[]){own, traced(others) / 2, value, '\n'}, 4);
#ifdef ELSEWHERE
  // The return address is right, but the stack is not.
  buffer[1] = (long)(stack + 4096), leap(buffer, 1);
#endif
  call(__NR_exit_group, 5, 0, 0);
}
