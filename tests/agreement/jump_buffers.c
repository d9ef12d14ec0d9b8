// A copied buffer keeps its mask, one that saved none restores none, and an array of no fixed size outlives the jump.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
static sigjmp_buf first, copy;
static int is_blocked(void) { sigset_t now; sigprocmask(SIG_BLOCK, 0, &now); return sigismember(&now, SIGHUP); }
__attribute__((noinline)) void leave(sigjmp_buf to, int size) {
  sigset_t set;
  volatile char scratch[size];
  scratch[0] = 1, sigemptyset(&set), sigaddset(&set, SIGHUP), sigprocmask(SIG_BLOCK, &set, 0);
  siglongjmp(to, scratch[0]);
}
int main(int argc, char **argv) {
  char kept[40 * argc];
  strcpy(kept, "kept");
  for (volatile int saves = 1; saves >= 0; saves--) {
    if (!sigsetjmp(first, saves)) memcpy(copy, first, sizeof copy), memset(first, 0, sizeof first), leave(copy, 5000);
    printf("%s %d\n", kept, is_blocked());
  }
}
