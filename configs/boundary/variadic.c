// The variadic functions that have no form that takes a va_list, and the arguments of a program.
#include "boundary.h"
#include <errno.h>
#include <error.h>
#include <unistd.h>

static int execute(const char *file, const char *first, struct forklift_arguments *rest, int searches, int has_environment) {
  struct forklift_arguments ahead = *rest;
  size_t count = 1;
  for (uint64_t word = (uint64_t)first; word; count++) word = next_argument(&ahead, FORKLIFT_INTEGER);
  char *words[count];
  words[0] = (char *)first;
  for (size_t i = 1; i < count; i++) words[i] = (char *)next_argument(rest, FORKLIFT_INTEGER);
  char **environment = has_environment ? (char **)next_argument(rest, FORKLIFT_INTEGER) : environ;
  return (searches ? execvpe : execve)(file, words, environment);
}

int LIBC(execl)(const char *file, const char *first, struct forklift_arguments *rest) { return execute(file, first, rest, 0, 0); }
int LIBC(execlp)(const char *file, const char *first, struct forklift_arguments *rest) { return execute(file, first, rest, 1, 0); }
int LIBC(execle)(const char *file, const char *first, struct forklift_arguments *rest) { return execute(file, first, rest, 0, 1); }

// The library calls the program's function for this, if it has given one.
#define NAMING_PROGRAM(call) ({ \
  void (*own)(void) = error_print_progname; \
  error_print_progname = CALLABLE(own), call, error_print_progname = own; \
})

void LIBC(error)(int status, int number, const char *format, struct forklift_arguments *rest) {
  char *text = formatted(format, rest);
  NAMING_PROGRAM(error(status, number, "%s", text ? text : format));
  free(text);
}

void LIBC(error_at_line)(int status, int number, const char *file, unsigned line, const char *format, struct forklift_arguments *rest) {
  char *text = formatted(format, rest);
  NAMING_PROGRAM(error_at_line(status, number, file, line, "%s", text ? text : format));
  free(text);
}

// The size of what the kernel put on the stack: the count, the arguments, the environment and the auxiliary vector.
long forklift_start_bytes(long *arguments) {
  long *word = arguments;
  for (int lists = 2; lists > 0; word++) lists -= !*word;
  while (*word) word += 2;
  return (word + 2 - (arguments - 1)) * sizeof *word;
}
