// The libc boundary. `recompile` compiles source.c for the ISA that a module was lifted from, and
// the other files of this folder for the target.
//
// LIBC(name) takes the place of the library's `name` in lifted code. To add a conversion, define one;
// `lift` reads its prototype from here. Prototypes must not hold types that differ between ISAs, and
// are part of the lifted format: add to them, and change none.
#define _GNU_SOURCE 1
#include <fcntl.h>
#include <math.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define LIBC(name) forklift_libc_##name
#define COUNT(array) (sizeof(array) / sizeof *(array))

// The rest of a variadic call, where the source ABI left it. A conversion may take it as its last parameter.
struct forklift_arguments {
  struct forklift_words { const uint64_t *next; int64_t left; } integers, floats, stack;
  int64_t floats_as_integers;
};

enum forklift_kind { FORKLIFT_INTEGER, FORKLIFT_DOUBLE };

struct forklift_field { size_t offset, size; };
#define FIELD(type, name) {offsetof(type, name), sizeof((type *)0)->name}
#define STAT(name) FIELD(struct stat, name)

// What differs between ISAs. Each side fills this in from its own headers.
struct forklift_facts {
  size_t stat_size, event_size;
  struct forklift_field stat[13], event[2];
  int open_flags[3], exponent_of_zero, exponent_of_nan;
  long system_calls[12];
};

#define FACTS { \
  sizeof(struct stat), sizeof(struct epoll_event), \
  {STAT(st_dev), STAT(st_ino), STAT(st_mode), STAT(st_nlink), STAT(st_uid), STAT(st_gid), STAT(st_rdev), \
   STAT(st_size), STAT(st_blksize), STAT(st_blocks), STAT(st_atim), STAT(st_mtim), STAT(st_ctim)}, \
  {FIELD(struct epoll_event, events), FIELD(struct epoll_event, data)}, \
  {O_DIRECTORY, O_NOFOLLOW, O_DIRECT}, FP_ILOGB0, FP_ILOGBNAN, \
  {SYS_read, SYS_write, SYS_close, SYS_exit, SYS_exit_group, SYS_getpid, SYS_gettid, SYS_tgkill, SYS_futex, \
   SYS_getrandom, SYS_clock_gettime, SYS_sched_yield}}

extern const struct forklift_facts forklift_source;
static const struct forklift_facts forklift_target = FACTS;

// Replaces each of `count` kinds with an argument of that kind from the source's va_list.
void forklift_read_source_list(void *list, uint64_t *kinds, size_t count);

// For what shows only as the program runs.
static inline _Noreturn void forklift_stop(const char *what) {
  fprintf(stderr, "forklift: %s is not supported\n", what);
  abort();
}
