// What a C library does for itself once it is inside the executable: threads, long jumps, signals and children.
#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static __thread int own = 7;
static int shared;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *count(void *step) {
  for (int i = 0; i < 1000; i++) pthread_mutex_lock(&lock), shared++, own += (long)step, pthread_mutex_unlock(&lock);
  errno = (long)step, close(-1);
  return (void *)(long)(own + errno);
}

static void *signal_end(void *pipe) { return epoll_wait(-1, 0, 1, 0), (void *)write(*(int *)pipe, "x", 1); }

static void *read_clock(void *unused) { return (void *)(long)(clock() >= 0 && getppid() > 0 && close(-1)); }

static void threads(void) {
  pthread_t all[3];
  void *result;
  errno = 0;
  for (long i = 0; i < 3; i++) pthread_create(&all[i], 0, count, (void *)i);
  for (int i = 0; i < 3; i++) pthread_join(all[i], &result), printf("thread %ld\n", (long)result);
  printf("shared %d, own %d\n", shared, own);

  pthread_attr_t small;
  pthread_attr_init(&small), pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
  pthread_create(all, &small, read_clock, 0), pthread_join(all[0], &result);
  printf("least stack %ld\n", (long)result);

  // A detached thread frees its own stack.
  pthread_attr_t detached;
  int ends[2], n_ended = 0;
  char mark;
  pipe(ends), pthread_attr_init(&detached), pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
  for (int i = 0; i < 20; i++) pthread_create(all, &detached, signal_end, &ends[1]), n_ended += read(ends[0], &mark, 1);
  printf("%d detached\n", n_ended);
}

static jmp_buf buffers[3];
static sigjmp_buf masked;

__attribute__((noinline)) static void descend(int depth, jmp_buf *to) {
  volatile char room[100];
  if (room[0] = depth) descend(depth - 1, to);
  else longjmp(*to, to - buffers + 10);
  room[1] = 0;
}

static void leave_handler(int number) { siglongjmp(masked, number); }

static int is_blocked(int number) {
  sigset_t mask;
  sigprocmask(SIG_BLOCK, 0, &mask);
  for (int other = 1; other < 32; other++)
    if (other != number && sigismember(&mask, other)) return -other;
  return sigismember(&mask, number);
}

__attribute__((noinline)) static void jumps(int size) {
  volatile char sized[size];
  sized[size - 1] = 5;
  for (int i = 0; i < 3; i++) {
    int value = setjmp(buffers[i]);
    if (!value) continue;
    printf("jump %d from buffer %d, %d\n", value, value - 10, sized[size - 1]);
    if (value == 12) return;
    descend(3, &buffers[value - 9]);
  }
  descend(5, buffers);
}

__attribute__((noinline)) static void jumps_from_handlers(void) {
  static char stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = leave_handler, .sa_flags = SA_ONSTACK}, 0);
  for (volatile int saves = 1; saves >= 0; saves--)
    if (!sigsetjmp(masked, saves)) raise(SIGUSR1);
    else printf("mask saved %d, blocked %d\n", saves, is_blocked(SIGUSR1));
}

static volatile int received;
static void note(int number, siginfo_t *info, void *context) { received = number + 100 * info->si_value.sival_int; }

static void signals(void) {
  struct sigaction action = {.sa_sigaction = note, .sa_flags = SA_SIGINFO | SA_RESTART}, old;
  sigaddset(&action.sa_mask, SIGHUP), sigaction(SIGUSR2, &action, 0);
  sigqueue(getpid(), SIGUSR2, (union sigval){3}), sigaction(SIGUSR2, 0, &old);
  printf("signal %d, same %d %d %d\n", received, old.sa_sigaction == note, old.sa_flags & SA_RESTART && 1, sigismember(&old.sa_mask, SIGHUP));
}

static int status_of(pid_t child) {
  int status;
  return waitpid(child, &status, 0) == child ? WEXITSTATUS(status) : -1;
}

static void *outlive_child(void *unused) {
  pid_t child = vfork();
  if (!child) syscall(SYS_exit, 6);
  return (void *)(long)status_of(child);
}

static void children(void) {
  pthread_t parent;
  void *status;
  pthread_create(&parent, 0, outlive_child, 0), pthread_join(parent, &status);
  printf("thread's child %ld\n", (long)status);
  pid_t child = fork();
  if (!child) _exit(own + (getpid() == syscall(SYS_gettid)));
  printf("fork %d\n", status_of(child));
  if (!(child = vfork())) signal(SIGUSR2, leave_handler), execl("/bin/sh", "sh", "-c", "exit 4", (char *)0), _exit(1);
  received = 0, sigqueue(getpid(), SIGUSR2, (union sigval){0});
  printf("vfork %d, then signal %d\n", status_of(child), received);
  posix_spawn(&child, "/bin/sh", 0, 0, (char *[]){"sh", "-c", "exit 5", 0}, environ);
  printf("spawn %d\n", status_of(child));
}

static void files(void) {
  struct stat found;
  struct epoll_event event = {EPOLLIN, {.u64 = 0x1122334455667788}}, ready[2];
  int ends[2], poller = epoll_create1(0);
  pipe(ends), write(ends[1], "abc", 3), fstat(ends[0], &found), epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event);
  int n_ready = epoll_wait(poller, ready, 2, 0);
  printf("pipe %d, ready %d %lx, poll %d\n", S_ISFIFO(found.st_mode), n_ready, ready->data.u64, poll(&(struct pollfd){ends[0], POLLIN}, 1, 0));
  printf("removed %d\n", epoll_ctl(poller, EPOLL_CTL_DEL, ends[0], (void *)8));
  printf("folder %d", stat("/", &found) == 0 && S_ISDIR(found.st_mode));
  printf(", no folder %d\n", open("/bin/sh", O_RDONLY | O_DIRECTORY) < 0 && errno == ENOTDIR);
}

int main(int count, char **words) {
  extern const Elf64_Ehdr __ehdr_start;
  // Given a number, it makes that system call. Given a word, it unwinds.
  if (count > 1) return atoi(words[1]) ? syscall(atoi(words[1]), -1, 0, 0, 0) : (pthread_exit(0), 0);
  printf("headers %d, entry %d\n", getauxval(AT_PHDR) == (size_t)&__ehdr_start + __ehdr_start.e_phoff, getauxval(AT_ENTRY) > (size_t)&__ehdr_start);
  char *large = calloc(1, 100000), *small = strdup("heap");
  printf("%s %d %.3f\n", small, large[99999], count / 4.0);
#ifdef __GLIBC__
  // On AArch64 this keeps registers across a call that the ABI would not.
  void *(*volatile find)(const void *, int) = rawmemchr;
  printf("length %td\n", (char *)find(small, 0) - small);
#endif
  threads(), jumps(count + 40), jumps_from_handlers(), signals(), children(), files();
  return 3;
}
