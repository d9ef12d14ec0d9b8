// The library calls a stream's functions with narrow arguments, and takes their narrow results.
#define _GNU_SOURCE
#include <stdio.h>
static ssize_t shout(void *count, const char *text, size_t size) { *(long *)count += size; return size; }
static int jump(void *count, off64_t *to, int whence) { long whole = whence; *to = 100 * whole + *(long *)count; return whole == SEEK_SET ? -1 : 0; }
int main(void) {
  long count = 0;
  FILE *file = fopencookie(&count, "w", (cookie_io_functions_t){.write = shout, .seek = jump});
  fputs("twelve bytes", file), fflush(file);
  int failed = fseek(file, 0, SEEK_SET), worked = fseek(file, 0, SEEK_END);
  printf("%d %d %ld %d\n", failed, worked, count, fclose(file));
}
