// struct stat, struct epoll_event and the flags of open and mmap.
#include "boundary.h"
#include <errno.h>
#include <ftw.h>
#include <glob.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int give_stat(int status, void *to, const struct stat *from) {
  if (status == 0) copy_fields(memset(to, 0, forklift_source.stat_size), forklift_source.stat, from, forklift_target.stat, COUNT(forklift_target.stat));
  return status;
}

static int convert_flags(int flags, const struct forklift_facts *from, const struct forklift_facts *to) {
  int converted = 0, moved = 0;
  for (size_t i = 0; i < COUNT(from->open_flags); i++) {
    if (flags & from->open_flags[i]) converted |= to->open_flags[i];
    moved |= from->open_flags[i] | to->open_flags[i];
  }
  return converted | (flags & ~moved);
}

static int target_flags(int flags) { return convert_flags(flags, &forklift_source, &forklift_target); }

// The headers hide the kernel's O_LARGEFILE, which takes the one bit of these four that the others leave.
static int source_flags(int flags) {
  enum { MOVED = 0x3c000 };
  int large_here = MOVED, large_there = MOVED;
  for (size_t i = 0; i < COUNT(forklift_target.open_flags); i++)
    large_here &= ~forklift_target.open_flags[i], large_there &= ~forklift_source.open_flags[i];
  return convert_flags(flags & ~large_here, &forklift_target, &forklift_source) | (flags & large_here ? large_there : 0);
}

static int control(int file, int command, long argument) {
  int result = fcntl(file, command, command == F_SETFL ? target_flags(argument) : argument);
  return command == F_GETFL && result >= 0 ? source_flags(result) : result;
}

static int checked_protection(int protection) {
  if (protection & ~(PROT_READ | PROT_WRITE | PROT_GROWSDOWN | PROT_GROWSUP)) forklift_stop("executable or tagged memory");
  return protection;
}

static void *map(void *at, size_t size, int protection, int flags, int file, long offset) {
  enum { LOW_ADDRESS = 0x40 };
#ifndef MAP_32BIT
  if (flags & LOW_ADDRESS) forklift_stop("MAP_32BIT");
#endif
  return mmap(at, size, checked_protection(protection), flags, file, offset);
}

typedef int visitor(const char *, const void *, int, struct FTW *);
static __thread visitor *current_visitor;

static int visit(const char *path, const struct stat *found, int kind, struct FTW *place) {
  uint64_t converted[forklift_source.stat_size / 8];
  give_stat(0, converted, found);
  return current_visitor(path, converted, kind, place);
}

// The last argument is one to spare.
static int visit_old(const char *path, const struct stat *found, int kind) { return visit(path, found, kind, 0); }

static int walk(const char *root, visitor *each, int n_open, int flags, int is_old) {
  visitor *outer = current_visitor;
  current_visitor = each;
  int result = is_old ? ftw(root, visit_old, n_open) : nftw(root, visit, n_open, flags);
  current_visitor = outer;
  return result;
}

// The program's own functions for reading folders, which fill the source's struct stat.
typedef int status_of(const char *, struct stat *);
static __thread struct { status_of *stat, *lstat; } own_status;

static int take_stat(status_of *own, const char *path, struct stat *to) {
  uint64_t found[forklift_source.stat_size / 8];
  int status = own(path, (struct stat *)found);
  if (status == 0) copy_fields(memset(to, 0, sizeof *to), forklift_target.stat, found, forklift_source.stat, COUNT(forklift_target.stat));
  return status;
}

static int own_stat(const char *path, struct stat *to) { return take_stat(own_status.stat, path, to); }
static int own_lstat(const char *path, struct stat *to) { return take_stat(own_status.lstat, path, to); }

static int match_paths(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found, int lacks_lstat) {
  if (!(flags & GLOB_ALTDIRFUNC)) return glob(pattern, flags, on_error, found);
  void *functions[] = {found->gl_closedir, found->gl_readdir, found->gl_opendir, found->gl_stat, lacks_lstat ? 0 : found->gl_lstat};
  for (size_t i = 0; i < COUNT(functions); i++) forklift_crosses_typed((uintptr_t)functions[i]);
  glob_t native = *found;
  native.gl_closedir = CALLABLE(found->gl_closedir), native.gl_readdir = CALLABLE(found->gl_readdir);
  native.gl_opendir = CALLABLE(found->gl_opendir), native.gl_stat = own_stat, native.gl_lstat = own_lstat;
  __auto_type outer = own_status;
  own_status.stat = CALLABLE(found->gl_stat), own_status.lstat = lacks_lstat ? own_status.stat : CALLABLE(found->gl_lstat);
  int status = glob(pattern, flags, on_error, &native);
  own_status = outer;
  memcpy(found, &native, offsetof(glob_t, gl_closedir));
  return status;
}

BOTH_NAMES(int, stat, , (const char *path, void *out), struct stat found; return give_stat(stat(path, &found), out, &found))
BOTH_NAMES(int, lstat, , (const char *path, void *out), struct stat found; return give_stat(lstat(path, &found), out, &found))
BOTH_NAMES(int, fstat, , (int file, void *out), struct stat found; return give_stat(fstat(file, &found), out, &found))
BOTH_NAMES(int, fstatat, , (int folder, const char *path, void *out, int flags),
           struct stat found; return give_stat(fstatat(folder, path, &found, flags), out, &found))
BOTH_NAMES(int, nftw, , (const char *root, visitor *each, int n_open, int flags), return walk(root, each, n_open, flags, 0))
BOTH_NAMES(int, ftw, , (const char *root, visitor *each, int n_open), return walk(root, each, n_open, 0, 1))

// A variadic integer travels as a named one does, and one that is not needed is ignored.
BOTH_NAMES(int, open, , (const char *path, int flags, unsigned mode), return open(path, target_flags(flags), mode))
BOTH_NAMES(int, openat, , (int folder, const char *path, int flags, unsigned mode), return openat(folder, path, target_flags(flags), mode))
BOTH_NAMES(int, __open, _2, (const char *path, int flags), return open(path, target_flags(flags), 0))
BOTH_NAMES(int, __openat, _2, (int folder, const char *path, int flags), return openat(folder, path, target_flags(flags), 0))
BOTH_NAMES(int, fcntl, , (int file, int command, long argument), return control(file, command, argument))
BOTH_NAMES(int, mkostemp, , (char *name, int flags), return mkostemp(name, target_flags(flags)))
BOTH_NAMES(int, mkostemps, , (char *name, int n_kept, int flags), return mkostemps(name, n_kept, target_flags(flags)))
BOTH_NAMES(void *, mmap, , (void *at, size_t size, int protection, int flags, int file, long offset),
           return map(at, size, protection, flags, file, offset))

BOTH_NAMES(int, glob, , (const char *pattern, int flags, int (*on_error)(const char *, int), void *found),
           return match_paths(pattern, flags, on_error, found, 0))
BOTH_NAMES(void, globfree, , (void *found), globfree(found))

int LIBC(mprotect)(void *at, size_t size, int protection) {
#ifdef WITH_LOADER
  if (protection & PROT_WRITE) require_changeable((uintptr_t)at, size);
#endif
  return mprotect(at, size, checked_protection(protection));
}

void *LIBC(mremap)(void *at, size_t size, size_t new_size, int flags, void *to) { return mremap(at, size, new_size, flags, to); }
int LIBC(pipe2)(int *ends, int flags) { return pipe2(ends, target_flags(flags)); }
int LIBC(posix_spawn_file_actions_addopen)(posix_spawn_file_actions_t *actions, int file, const char *path, int flags, unsigned mode) {
  return posix_spawn_file_actions_addopen(actions, file, path, target_flags(flags), mode);
}

// The three ISAs number requests alike, and a request's number holds the size of its argument.
int LIBC(ioctl)(int file, unsigned long request, void *argument) { return ioctl(file, request, argument); }

int LIBC(epoll_ctl)(int poller, int operation, int file, const void *event) {
  struct epoll_event converted = {0};
  if (operation == EPOLL_CTL_DEL) event = 0;
  if (event) copy_fields(&converted, forklift_target.event, event, forklift_source.event, COUNT(forklift_target.event));
  return epoll_ctl(poller, operation, file, event ? &converted : 0);
}

// Events that do not fit stay ready for the next call. Inlined, their room would be taken by every system call.
__attribute__((noinline)) int LIBC(epoll_pwait)(int poller, void *events, int room, int timeout, const sigset_t *mask) {
  struct epoll_event ready[256];
  int count = epoll_pwait(poller, ready, room < (int)COUNT(ready) ? room : (int)COUNT(ready), timeout, mask);
  for (int i = 0; i < count; i++)
    copy_fields((char *)events + i * forklift_source.event_size, forklift_source.event, &ready[i], forklift_target.event, COUNT(forklift_target.event));
  return count;
}

int LIBC(epoll_wait)(int poller, void *events, int room, int timeout) { return LIBC(epoll_pwait)(poller, events, room, timeout, 0); }
