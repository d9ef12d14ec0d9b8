// Recursion, jump tables, computed goto, function pointers, tail calls, cold parts and exits.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define APART __attribute__((noinline))

APART static long ackermann(long m, long n) { return !m ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1); }
APART static int say(const char *word) { return printf("%s ", word); }
__attribute__((cold, noinline)) static int complain(int code) { return printf("[odd %d] ", code); }
__attribute__((noreturn, noinline)) static void finish(int status) { puts("end"); exit(status); }

APART static int dispatch(int code, int x) {
  switch (code) {
  case 2: return say("two") + x;
  case 3: x *= 11; /* fall through */
  case 4: return x - say("three or four");
  case 5: return x >> 2;
  case 6: return complain(x) * x;
  case 7: return say("tail");
  case 8: return x % 9;
  default: return -1;
  }
}

APART static unsigned interpret(const char *program) {
  static const void *const steps[] = {&&triple, &&increment, &&halve, &&done};
  unsigned value = 7;
  goto *steps[*program - 'a'];
triple: value *= 3; goto *steps[*++program - 'a'];
increment: value++; goto *steps[*++program - 'a'];
halve: value /= 2; goto *steps[*++program - 'a'];
done: return value;
}

static long twice(long x) { return 2 * x; }
static long (*volatile const transforms[])(long) = {twice, labs};
APART static long through(int which, long x) { return transforms[which](x); }
static int descending(const void *a, const void *b) { return *(const int *)b - *(const int *)a; }
static void farewell(void) { puts("farewell"); }
__attribute__((constructor)) static void greet(void) { puts("greeting"); }

int main(int argc, char **argv) {
  atexit(farewell);
  printf("%ld %d\n", ackermann(2, argc + 2), argv[argc] == NULL);
  for (int code = argc; code < 10; code++) printf("%d\n", dispatch(code, 100 + code));
  printf("%u %ld %ld %d\n", interpret("abacbd" + argc - 1), through(0, -21), through(1, -21), transforms[0] == twice);
  int numbers[] = {4, -9, 16, 0, 7}, key = 7;
  qsort(numbers, 5, sizeof *numbers, descending);
  char names[][8] = {"pear", "fig", "lime"};
  qsort(names, 3, sizeof *names, (int (*)(const void *, const void *))strcmp);
  printf("%d %td %s\n", numbers[0], (int *)bsearch(&key, numbers, 5, sizeof key, descending) - numbers, names[0]);
  finish(42);
}
