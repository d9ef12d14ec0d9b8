// With no C library: prints its first argument and its input, and exits with a count and an error number.
#if defined(__x86_64__)
enum { READ = 0, WRITE = 1, EXIT = 60 };
__asm__(".globl _start\n_start: pop %rdi\nmov %rsp, %rsi\nand $-16, %rsp\ncall main\nmov %eax, %edi\nmov $60, %eax\nsyscall\n.ascii \"\\x06 no code\"");
#define REGISTERS(name) name("rax", "rdi", "rsi", "rdx", "rax", "syscall", "rcx", "r11")
#elif defined(__aarch64__)
enum { READ = 63, WRITE = 64, EXIT = 93 };
__asm__(".globl _start\n_start: ldr x0, [sp]\nadd x1, sp, #8\nbl main\nmov x8, #93\nsvc #0");
#define REGISTERS(name) name("x8", "x0", "x1", "x2", "x0", "svc #0", "cc")
#else
enum { READ = 63, WRITE = 64, EXIT = 93 };
__asm__(".globl _start\n_start: ld a0, (sp)\nadd a1, sp, 8\ncall main\nli a7, 93\necall");
#define REGISTERS(name) name("a7", "a0", "a1", "a2", "a0", "ecall", "cc")
#endif

#define CALL(number_in, first_in, second_in, third_in, result_in, instruction, ...) \
    register long n __asm__(number_in) = number, a __asm__(first_in) = file, result __asm__(result_in); \
    register long b __asm__(second_in) = (long)bytes, c __asm__(third_in) = count; \
    __asm__ volatile(instruction : "=r"(result) : "r"(n), "r"(a), "r"(b), "r"(c) : "memory", __VA_ARGS__)

static long system_call(long number, long file, const char *bytes, long count) {
    REGISTERS(CALL);
    return result;
}

int main(int argc, char **argv) {
    char buffer[64];
    long length = 0;
    while (argv[1][length]) length++;
    system_call(WRITE, 1, argv[1], length);
    system_call(WRITE, 1, ": ", 2);
    system_call(WRITE, 1, buffer, system_call(READ, 0, buffer, sizeof buffer));
    return argc - system_call(WRITE, 99, buffer, 1);
}
