// Library calls whose arguments, structs or constants differ between ISAs.
#define _GNU_SOURCE
#include <complex.h>
#include <errno.h>
#include <error.h>
#include <fcntl.h>
#include <ftw.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

extern int absent(void) __attribute__((weak));
char *optarg;
static long bytes_seen;
__attribute__((section("entries"), used)) static const int listed[3] = {4, 5, 6};
extern const int __start_entries[], __stop_entries[];

static int count_bytes(const char *path, const struct stat *found, int kind, struct FTW *place) {
  if (kind == FTW_F && S_ISREG(found->st_mode)) bytes_seen += found->st_size * 10 + place->level + !path;
  return 0;
}

__attribute__((noinline)) static void report(int skipped, const char *format, ...) {
  va_list list, again;
  va_start(list, format);
  while (skipped--) va_arg(list, double);
  va_copy(again, list);
  printf("%d: ", vsnprintf(0, 0, format, again));
  vprintf(format, list);
  va_end(list);
}

__attribute__((noinline)) static int parse(const char *text, const char *format, ...) {
  va_list list;
  va_start(list, format);
  return vsscanf(text, format, list);
}

static void files(void) {
  char folder[] = "walkXXXXXX", path[40];
  sprintf(path, "%s/note", mkdtemp(folder));
  int file = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW, 0600);
  syscall(SYS_write, file, "twelve bytes", 12);
  struct { struct stat found; int after; } guarded = {.after = 9};
  fstat(file, &guarded.found);
  printf("%o %ld %ld %d\n", guarded.found.st_mode, guarded.found.st_size, (long)guarded.found.st_nlink, guarded.after);
  int listing = openat(AT_FDCWD, folder, O_DIRECTORY), mistaken = open(path, O_DIRECTORY);
  printf("%d %d %d\n", listing >= 0, mistaken < 0 && errno == ENOTDIR, !!(fcntl(listing, F_GETFL) & O_DIRECTORY));
  nftw(folder, count_bytes, 4, FTW_PHYS);
  char *mapped = mmap(0, 12, PROT_READ, MAP_PRIVATE, open(path, O_RDONLY), 0);
  printf("%ld %.6s\n", bytes_seen, mapped);
  unlink(path), rmdir(folder);
}

static void events(void) {
  int ends[2][2], poller = epoll_create1(0), waiting;
  for (int i = 0; i < 2; i++) {
    pipe2(ends[i], O_NONBLOCK), write(ends[i][1], "abc", 2 + i);
    epoll_ctl(poller, EPOLL_CTL_ADD, ends[i][0], &(struct epoll_event){EPOLLIN, {.u64 = 0x100000007 << i}});
  }
  struct epoll_event ready[3];
  int count = epoll_wait(poller, ready, 3, 0);
  ioctl(ends[1][0], FIONREAD, &waiting);
  printf("%d %lx %x %d\n", count, ready[0].data.u64 + ready[1].data.u64, ready[1].events, waiting);
}

int main(int argc, char **argv) {
  files(), events();
  report(2, "%3$s %2$.*1$f %4$d\n", 1.5, 2.5, 2, 3.14159, "named", argc);
  report(0, "%g %d %g %g %g %g %g %g %g %g %c\n", 1., 2, 3., 4., 5., 6., 7., 8., 9., 10., 'x');
  int number; double real; char word[8];
  int n_read = parse("7 skip 2.5 a%]b", "%d %*s %lf %3[]%a]", &number, &real, word);
  printf("%d %d %g %s\n", n_read, number, real, word);

  volatile __int128 large = (__int128)argc << 100;
  volatile double complex z = argc + 2 * I;
  lldiv_t parts = lldiv(-77 * argc, 10);
  double complex root = csqrt(z * z);
  float complex mirrored = conjf(cprojf(z));
  printf("%lld %lld %ld %g %.3f %.3f %g\n", parts.quot, parts.rem, (long)(large / (large / 1000003 + 1) % 977), (double)large,
         creal(root), cimag(root), cimagf(mirrored));
  printf("%d %d %d\n", absent ? absent() : -1, ilogb(argc - 1), ilogbf(argc * NAN));

  getopt(3, (char *[]){"app", "-n", "given", 0}, "n:");
  sscanf("5", "%d", &opterr);
  void *vast = malloc((size_t)argc << 62);
  printf("%s %d %d %d\n", optarg, opterr, __stop_entries[-1] * (int)(__stop_entries - __start_entries), !vast);
  free(vast);

  fflush(stdout);
  int status;
  if (!vfork()) execle("/bin/sh", "sh", "-c", "echo $0 $1 $2 $3 $4 $5 $WHO; exit 3", "a", "b", "c", "d", "e", "f", (char *)0, (char *[]){"WHO=me", 0});
  wait(&status);
  program_invocation_name = "app";
  error(WEXITSTATUS(status), ENOENT, "%s %.1f", argv[1] ? "" : "last", 0.5);
}
