// Is linked into the port of a program that has data in its own ISA's library folder, and finds the copy of that.
// FOLDERS lists them. The linker sends each call of PATH_FIRST and PATH_SECOND here.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>

long syscall(long number, ...);

static const char *const folders[] = {FOLDERS};
// Empty if the copy is not to be used.
static char copy[PATH_MAX];

// A system with the source's own C library can have the program's package too, so its own files count.
__attribute__((constructor(101))) static void find_copy(void) {
  int error = errno, is_wanted = syscall(SYS_faccessat, AT_FDCWD, SOURCES_LIBC, F_OK) != 0;
  if (is_wanted && syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", copy, sizeof copy - sizeof SUFFIX) > 0) strcat(copy, SUFFIX);
  errno = error;
}

static int is_copied(const char *path) {
  for (size_t i = 0; path && *copy && i < sizeof folders / sizeof *folders; i++) {
    size_t length = strlen(folders[i]);
    if (!strncmp(path, folders[i], length) && (!path[length] || path[length] == '/')) return 1;
  }
  return 0;
}

// `room` must hold the copy's own path twice over, and `path`.
static const char *in_copy(char *room, const char *path, int is_pattern) {
  char *end = room;
  for (const char *next = copy; *next; *end++ = *next++)
    if (is_pattern && strchr("*?[\\{", *next)) *end++ = '\\';
  return strcpy(end, path), room;
}

// All their arguments and results travel in integer registers.
#define REDIRECTED(name, path) \
  long __real_##name(const char *, const char *, long, long, long); \
  long __wrap_##name(const char *first, const char *second, long c, long d, long e) { \
    if (!is_copied(path)) return __real_##name(first, second, c, d, e); \
    char room[2 * strlen(copy) + strlen(path) + 1]; \
    path = in_copy(room, path, !strcmp(#name, "glob")); \
    return __real_##name(first, second, c, d, e); \
  }
#define FIRST(name) REDIRECTED(name, first)
#define SECOND(name) REDIRECTED(name, second)

PATH_FIRST PATH_SECOND
