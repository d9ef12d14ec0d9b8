// With no handler at all, a load whose value goes nowhere still ends the program.
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
int main(void) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  volatile long *page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  puts("before"), fflush(stdout), close(2);
  long unused = *page;
  puts("after");
}
