// Recursion that could be a loop still overflows its thread's stack, at the guard below the size that it asked for.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
static char other[1 << 16], *bottom;
static volatile long never = -1;
static void overflowed(int number, siginfo_t *info, void *context) {
  dprintf(1, "%d\n", (unsigned long)(bottom - (char *)info->si_addr) < 4096);
  _exit(0);
}
#ifdef __clang__
__attribute__((optnone, noinline))
#else
__attribute__((optimize("O0"), noipa))
#endif
long count(long n) { return n == never ? 0 : count(n + 1) + 1; }
static void *work(void *unused) {
  pthread_attr_t own;
  size_t size;
  pthread_getattr_np(pthread_self(), &own), pthread_attr_getstack(&own, (void **)&bottom, &size);
  dprintf(1, "%zu\n", size);
  sigaltstack(&(stack_t){.ss_sp = other, .ss_size = sizeof other}, 0);
  return (void *)count(0);
}
int main(void) {
  pthread_attr_t options;
  pthread_t thread;
  alarm(10), sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = overflowed, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0);
  pthread_attr_init(&options), pthread_attr_setstacksize(&options, 1 << 19);
  return pthread_create(&thread, &options, work, 0) || pthread_join(thread, 0);
}
