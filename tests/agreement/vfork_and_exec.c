// The parent keeps its registers while the child calls other functions on its stack.
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
__attribute__((noinline)) int run(char *command, long a, long b) {
  int status;
  pid_t child = vfork();
  if (child == 0) {
    execl("/no/such/program", "sh", (char *)0);
    execl("/bin/sh", "sh", "-c", command, (char *)0);
    _exit(99);
  }
  waitpid(child, &status, 0);
  return WEXITSTATUS(status) * a + b;
}
int main(int argc, char **argv) { for (int i = 0; i < 2; i++) printf("%d\n", run(i ? "exit 3" : "exit 4", 10 * argc, i)); }
