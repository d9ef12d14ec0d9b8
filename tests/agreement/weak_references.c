// A weak reference is null just where the source's link would leave it so.
#include <stdio.h>
#define WEAK __attribute__((weak))
extern int pthread_once() WEAK, backtrace() WEAK, missing_hook(void) WEAK, missing_count WEAK;
extern char *__progname WEAK, __bss_start[] WEAK;
static int (*volatile hooks[])() = {backtrace, missing_hook};
int main(void) {
  printf("%d %d %d %d\n", !pthread_once, !&__progname, !__bss_start, !&missing_count);
  printf("%d %d %d\n", !hooks[0], !hooks[1], missing_hook ? missing_hook() : -1);
}
