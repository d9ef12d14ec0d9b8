// What only a linked file asks of glibc, and functions that it leaves in memory for glibc to call.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <error.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utmpx.h>

static int n_looks;
static int look(const char *path, struct stat *found) { return n_looks++, stat(path, found); }
static void name_program(void) { printf("named, "); }
static void before_fork(void) { puts("forking"), fflush(stdout); }
static void *idle(void *unused) { return unused; }

int main(void) {
  glob_t found = {.gl_opendir = (void *)opendir, .gl_readdir = (void *)readdir, .gl_closedir = (void *)closedir, .gl_stat = (void *)look, .gl_lstat = (void *)look};
  mkdir("tree", 0777), mkdir("tree/inner", 0777);
  int status = glob("tree/i*", GLOB_ALTDIRFUNC | GLOB_MARK, 0, &found);
  printf("%d %s %d\n", status, found.gl_pathv[0], n_looks > 0);

  struct stat folder;
  long file = syscall(SYS_openat, AT_FDCWD, "tree", O_DIRECTORY);
  syscall(SYS_fstat, file, &folder);
  printf("%d %d %d\n", S_ISDIR(folder.st_mode), syscall(SYS_getppid) == getppid(), getauxval(AT_PAGESZ) == getpagesize());

  struct utmpx login = {.ut_type = USER_PROCESS, .ut_line = "tty9", .ut_user = "guest", .ut_session = 5, .ut_tv = {1234567890, 77}, .ut_addr_v6 = {1, 2, 3, 4}};
  close(creat("logins", 0666)), utmpxname("logins"), pututxline(&login), setutxent();
  login = *getutxline(&login);
  printf("%s %ld %ld %ld %d %d\n", login.ut_user, (long)login.ut_session, (long)login.ut_tv.tv_sec, (long)login.ut_tv.tv_usec, login.ut_addr_v6[3], !getutxent());

  error_print_progname = name_program;
  error(0, ENOENT, "%d", 7);
  pthread_atfork(before_fork, 0, 0);
  if (!fork()) _exit(0);
  pthread_t thread;
  printf("%d", __libc_single_threaded), pthread_create(&thread, 0, idle, 0), printf(" %d\n", __libc_single_threaded);
}
