// The libc boundary. `recompile` compiles source.c for the ISA that a module was lifted from, and
// the other files of this folder for the target.
//
// LIBC(name) takes the place of the library's `name` in lifted code. To add a conversion, define one;
// `lift` reads its prototype from here. Prototypes must not hold types that differ between ISAs, and
// are part of the lifted format: add to them, and change none. Where a released module needs a conversion
// as it was, move that to released.c, and define REVISED(name).
#define _GNU_SOURCE 1
#include "../routines/routines.h"
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <fts.h>
#include <limits.h>
#include <linux/futex.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utmp.h>

#define LIBC(name) forklift_libc_##name
#define REVISED(name) forklift_revised_##name
#define COUNT(array) (sizeof(array) / sizeof *(array))

// On these ISAs, the names that end in 64 are the same functions.
#define BOTH_NAMES(type, name, suffix, parameters, ...) \
  type LIBC(name##suffix) parameters { __VA_ARGS__; } \
  type LIBC(name##64##suffix) parameters { __VA_ARGS__; }

// The rest of a variadic call, where the source ABI left it. A conversion may take it as its last parameter.
struct forklift_arguments {
  struct forklift_words { const uint64_t *next; int64_t left; } integers, floats, stack;
  // Where floats travel: in registers, of which one word each is here; as integers; or in registers of two words.
  enum : int64_t { FORKLIFT_IN_WORDS, FORKLIFT_AS_INTEGERS, FORKLIFT_IN_PAIRS } floats_style;
};

enum forklift_kind { FORKLIFT_INTEGER, FORKLIFT_DOUBLE, FORKLIFT_LONG_DOUBLE };
// Of a call with a format: it scans, its arguments are a va_list, its characters are wide.
enum { FORKLIFT_SCANS = 1, FORKLIFT_LISTED = 2, FORKLIFT_WIDE = 4 };

struct x86_list { uint32_t integers, floats; const uint64_t *stack, *saved; };
struct arm_list { const uint64_t *stack, *integers_end, *floats_end; int32_t integers, floats; };

// In a prototype, these are the source's `long double` and its float of 128 bits, wherever its ABI passes them.
struct forklift_long_double { wide bits; };
struct forklift_quad { wide bits; };

#ifdef __x86_64__
typedef __float128 quad;
#else
typedef long double quad;
#endif
static inline quad as_quad(wide bits) { return (union { wide bits; quad value; }){bits}.value; }
static inline wide bits_of(quad value) { return (union { quad value; wide bits; }){value}.bits; }

struct forklift_field { size_t offset, size; };
#define FIELD(type, name) {offsetof(type, name), sizeof((type *)0)->name}
#define STAT(name) FIELD(struct stat, name)
#define SEMAPHORES(name) FIELD(struct semid_ds, name)
#define ENTRY(name) FIELD(FTSENT, fts_##name)
#define LOGIN_FIELD(name) FIELD(struct utmp, ut_##name)
#define CONTEXT(name) FIELD(ucontext_t, uc_##name)

// Where a signal's context holds the program counter and the stack pointer, and whether 32-bit integers fill their registers.
#if defined(__x86_64__)
#define MACHINE {CONTEXT(mcontext.gregs[REG_RIP]), CONTEXT(mcontext.gregs[REG_RSP])}, 0
#elif defined(__aarch64__)
#define MACHINE {CONTEXT(mcontext.pc), CONTEXT(mcontext.sp)}, 0
#elif defined(__riscv)
#define MACHINE {CONTEXT(mcontext.__gregs[REG_PC]), CONTEXT(mcontext.__gregs[REG_SP])}, 1
#else
#define MACHINE {{0, 0}, {0, 0}}, 2
#endif

// The ELF machine, the features that AT_HWCAP shows, all of which translate, and the system call that tells of more.
#if defined(__x86_64__)
#define PROCESSOR EM_X86_64, 0, 0
#elif defined(__aarch64__)
#define PROCESSOR EM_AARCH64, 0x3e97fb, 0 // FP, ASIMD, their halves, RDM and DOTPROD; ATOMICS and LRCPC; CRC32 and all ciphers and hashes
#elif defined(__riscv)
#define PROCESSOR EM_RISCV, 1 << 'I' - 'A' | 1 << 'M' - 'A' | 1 << 'A' - 'A' | 1 << 'F' - 'A' | 1 << 'D' - 'A' | 1 << 'C' - 'A', 258
#else
#define PROCESSOR 0, 0, 0
#endif

// The system calls whose arguments mean the same on every target, and those that system_calls.c converts.
#define SAME_CALLS(X) \
  X(read) X(write) X(readv) X(writev) X(pread64) X(pwrite64) X(close) X(close_range) X(lseek) X(dup) X(dup3) X(ioctl) X(flock) \
  X(fsync) X(fdatasync) X(sync) X(syncfs) X(ftruncate) X(fallocate) X(readahead) X(sendfile) X(splice) \
  X(copy_file_range) X(getdents64) X(getcwd) X(chdir) X(fchdir) X(mkdirat) X(mknodat) X(unlinkat) X(linkat) X(symlinkat) \
  X(readlinkat) X(renameat2) X(fchmod) X(fchmodat) X(fchown) X(fchownat) X(faccessat) X(faccessat2) X(utimensat) X(statx) X(umask) \
  X(memfd_create) X(eventfd2) X(inotify_init1) X(inotify_add_watch) X(inotify_rm_watch) X(ppoll) X(pselect6) X(mount) X(umount2) \
  X(pivot_root) X(open_tree) X(move_mount) X(fsopen) X(fsconfig) X(fsmount) X(mount_setattr) X(name_to_handle_at) X(exit) \
  X(exit_group) X(getpid) X(getppid) X(gettid) X(getuid) X(geteuid) X(getgid) X(getegid) X(setsid) X(setpgid) X(getpgid) X(wait4) \
  X(waitid) X(execve) X(execveat) X(kill) X(tkill) X(tgkill) X(rt_sigprocmask) X(rt_sigqueueinfo) X(rt_tgsigqueueinfo) \
  X(pidfd_open) X(pidfd_send_signal) X(pidfd_getfd) X(kcmp) X(setns) X(unshare) X(capget) X(capset) X(getrusage) X(prlimit64) \
  X(getpriority) X(setpriority) X(ioprio_get) X(ioprio_set) X(sched_yield) X(sched_getaffinity) X(sched_setaffinity) \
  X(sched_getattr) X(sched_setattr) X(getcpu) X(futex) X(membarrier) X(getrandom) X(uname) X(sysinfo) X(syslog) X(clock_gettime) \
  X(clock_getres) X(clock_nanosleep) X(nanosleep) X(gettimeofday) X(munmap) X(madvise) X(mincore) X(mlock) X(munlock) X(mlock2) \
  X(mbind) X(get_mempolicy) X(set_mempolicy) X(migrate_pages) X(move_pages) X(add_key) X(request_key) X(keyctl) \
  X(landlock_create_ruleset) X(landlock_add_rule) X(landlock_restrict_self) X(init_module) X(finit_module) X(delete_module)
#define CONVERTED_CALLS(X) \
  X(openat) X(fstat) X(newfstatat) X(fcntl) X(pipe2) X(mmap) X(mprotect) X(epoll_ctl) X(epoll_pwait) X(prctl) X(openat2)
#define NUMBER_OF(name) __NR_##name,
#define ONE_MORE(name) +1

// What differs between ISAs. Each side fills this in from its own headers.
struct forklift_facts {
  size_t stat_size, event_size, semaphores_size, context_size, login_size;
  struct forklift_field stat[13], login[4], event[2], semaphores[4], entry[5], entry_stat, entry_name, saved_mask, context[2], machine, pointers[2];
  int word_extension, open_flags[3], exponent_of_zero, exponent_of_nan, char_max, long_double_bits, directions[4], exceptions[5];
  long elf_machine, capabilities, probing_call, system_calls[0 SAME_CALLS(ONE_MORE) CONVERTED_CALLS(ONE_MORE)];
};

#define FACTS { \
  sizeof(struct stat), sizeof(struct epoll_event), sizeof(struct semid_ds), sizeof(ucontext_t), sizeof(struct utmp), \
  {STAT(st_dev), STAT(st_ino), STAT(st_mode), STAT(st_nlink), STAT(st_uid), STAT(st_gid), STAT(st_rdev), \
   STAT(st_size), STAT(st_blksize), STAT(st_blocks), STAT(st_atim), STAT(st_mtim), STAT(st_ctim)}, \
  {LOGIN_FIELD(session), LOGIN_FIELD(tv.tv_sec), LOGIN_FIELD(tv.tv_usec), LOGIN_FIELD(addr_v6)}, \
  {FIELD(struct epoll_event, events), FIELD(struct epoll_event, data)}, \
  {SEMAPHORES(sem_perm), SEMAPHORES(sem_otime), SEMAPHORES(sem_ctime), SEMAPHORES(sem_nsems)}, \
  {ENTRY(nlink), ENTRY(level), ENTRY(info), ENTRY(flags), ENTRY(instr)}, ENTRY(statp), ENTRY(name), \
  FIELD(struct __jmp_buf_tag, __saved_mask), {CONTEXT(stack), CONTEXT(sigmask)}, CONTEXT(mcontext), MACHINE, \
  {O_DIRECTORY, O_NOFOLLOW, O_DIRECT}, FP_ILOGB0, FP_ILOGBNAN, CHAR_MAX, __LDBL_MANT_DIG__ == 64 ? 80 : __LDBL_MANT_DIG__ == 113 ? 128 : 0, \
  {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO}, {FE_INVALID, FE_DIVBYZERO, FE_OVERFLOW, FE_UNDERFLOW, FE_INEXACT}, \
  PROCESSOR, {SAME_CALLS(NUMBER_OF) CONVERTED_CALLS(NUMBER_OF)}}

extern const struct forklift_facts forklift_source;
static const struct forklift_facts forklift_target = FACTS;

// Either side may call this function.
void forklift_crosses_typed(uintptr_t address);

// Takes an argument of each of `count` kinds from the source's va_list.
void forklift_read_source_list(void *list, const char *kinds, wide *values, size_t count);

// See formats.c.
uint64_t forklift_call_words(const void *format, int64_t style);
void *forklift_begin_call(void *storage, const void *format, int64_t style, void *arguments);
static char *formatted(const char *format, struct forklift_arguments *rest);

// See long_double.c.
quad forklift_widened(wide long_double);
struct forklift_long_double LIBC(strtold)(const char *text, char **end);

// See environment.c. The cells are numbered as in src/isa/floats.rs. `lost` are the flags that may or may not have been raised.
enum { MODES, FLAGS, EXTENDED_MODES, EXTENDED_FLAGS, SATURATION, SAVED_FLAGS, COUNTER };
static __thread struct environment { struct unit { uint8_t modes, has_own_direction, raised, lost; } units[2]; uint8_t saved_lost; } environment;
void forklift_enter_handler(void);
uint64_t forklift_read_cell(long cell);
void forklift_write_cell(long cell, uint64_t value);

// A linked program's own copy of __libc_single_threaded, which the library may not know of.
static char *single_threaded;
static inline void note_threads(void) { if (single_threaded) *single_threaded = 0; }

// The function that lifted code is on its way to, and one that it was when a signal came. Native code announces nothing.
// For the last, see words.c.
static __thread volatile struct { uintptr_t announced, interrupted, routed; } calls;
// What the running signal handler was given.
static __thread void *volatile current_context;
static __thread volatile char is_in_handler;
// Where a static executable's system call lies, from the last test before it until it returns.
extern __thread volatile uintptr_t forklift_calling_at;

// It lies in the frame that called setjmp. The source's jmp_buf holds its address, then the source's registers.
struct landing { void *volatile buffer; _Alignas(16) sigjmp_buf target; };
// Added to that address if the source's jmp_buf holds a signal mask too.
enum { HAS_MASK = 1 };
static inline struct landing *landing_of(void *buffer) { return (struct landing *)(*(uintptr_t *)buffer & ~HAS_MASK); }

// Fields are little-endian, and those whose sizes differ are never negative.
static inline void copy_fields(void *to, const struct forklift_field *there, const void *from, const struct forklift_field *here, size_t count) {
  for (size_t i = 0; i < count; i++)
    memcpy((char *)to + there[i].offset, (const char *)from + here[i].offset, here[i].size < there[i].size ? here[i].size : there[i].size);
}

// For what shows only as the program runs.
#define forklift_fail(format, ...) (dprintf(2, "forklift: " format "\n", ##__VA_ARGS__), abort())
static inline _Noreturn void forklift_stop(const char *what) { forklift_fail("%s is not supported", what); }

static inline void *allocated(size_t size) { return malloc(size) ?: (forklift_fail("out of memory"), (void *)0); }

// Asks the kernel, by a call that reads the word and wakes no one.
static inline int is_readable(uintptr_t address) {
  int error = errno, found = address % 8 == 0 && (syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address, 0) == 0 || errno == EAGAIN);
  return errno = error, found;
}

static inline wide next_argument(struct forklift_arguments *rest, enum forklift_kind kind) {
  int is_long = kind == FORKLIFT_LONG_DOUBLE, has_own_registers = kind != FORKLIFT_INTEGER && rest->floats_style != FORKLIFT_AS_INTEGERS;
  struct forklift_words *from = has_own_registers ? &rest->floats : &rest->integers;
  if (is_long && rest->floats_style == FORKLIFT_IN_WORDS && forklift_source.long_double_bits != 80) forklift_stop("a long double in a format");
  if (is_long && from == &rest->integers && from->left > 0 && from->left % 2) from->next++, from->left--;
  if (from->left <= 0 || (is_long && forklift_source.long_double_bits == 80)) from = &rest->stack;
  if (is_long && from == &rest->stack && (uintptr_t)from->next % 16) from->next++, from->left--;
  int n_words = is_long || (from == &rest->floats && rest->floats_style == FORKLIFT_IN_PAIRS) ? 2 : 1;
  if ((from->left -= from == &rest->floats ? 1 : n_words) < 0) return 0;
  from->next += n_words;
  return from->next[-n_words] | (is_long ? (wide)from->next[-1] << 64 : 0);
}

// What to call for a lifted function pointer that is found in memory. A linked file's is an address in its image.
#ifdef WITH_LOADER
void *forklift_entry(uintptr_t address);
#define CALLABLE(pointer) ((__typeof__(&*(pointer)))forklift_entry((uintptr_t)(pointer)))
static void require_changeable(uintptr_t start, size_t size);
#else
#define CALLABLE(pointer) (pointer)
#endif
