// A handler leaves its context unused in a register, where an optional argument or a recursive callee could take it from.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
struct tree { struct tree *left, *right; };
static volatile int seen;
__attribute__((noinline)) int count(struct tree *tree) { return tree ? 1 + count(tree->left) + 2 * count(tree->right) : 0; }
static void reopen(int number, siginfo_t *info, void *context) { seen += open("/dev/null", O_WRONLY) > 0; }
static void identify(int number, siginfo_t *info, void *context) { seen += syscall(SYS_gettid) > 0; }
static void walk(int number, siginfo_t *info, void *context) {
  struct tree leaf = {0}, root = {&leaf, &leaf};
  seen += count(&root);
}
int main(void) {
  void (*handlers[])(int, siginfo_t *, void *) = {reopen, identify, walk};
  for (int i = 0; i < 3; i++) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = handlers[i], .sa_flags = SA_SIGINFO}, 0);
    raise(SIGUSR1);
    printf("%d\n", seen);
  }
}
