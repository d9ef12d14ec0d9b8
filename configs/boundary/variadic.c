// Variadic calls. The source's registers do not keep integers and doubles in order, so formats are walked.
#include "boundary.h"
#include <errno.h>
#include <error.h>
#include <unistd.h>

enum { LIST_WORDS = 4 };
_Static_assert(sizeof(va_list) <= LIST_WORDS * sizeof(uint64_t), "a list must fit before its arguments");

static uint64_t next_argument(struct forklift_arguments *rest, enum forklift_kind kind) {
  struct forklift_words *from = kind == FORKLIFT_DOUBLE && !rest->floats_as_integers ? &rest->floats : &rest->integers;
  if (from->left <= 0) from = &rest->stack;
  return from->left-- > 0 ? *from->next++ : 0;
}

// Takes `n$` off the format and returns n - 1, or else returns the next position in turn.
static size_t position(const char **format, size_t *in_turn) {
  const char *end = *format;
  while (*end >= '0' && *end <= '9') end++;
  if (end == *format || *end != '$') return (*in_turn)++;
  size_t named = strtoul(*format, 0, 10) - 1;
  *format = end + 1;
  return named;
}

// Gives the kind of each argument that the format calls for, and returns how many there are.
static size_t classify(const char *format, int scans, uint64_t *kinds) {
  size_t count = 0, in_turn = 0, room = format ? strlen(format) : 0;
  memset(kinds, FORKLIFT_INTEGER, room * sizeof *kinds);
  while (room && (format = strchr(format, '%'))) {
    format++;
    size_t turn = SIZE_MAX, named = position(&format, &turn);
    int is_long_double = 0, is_skipped = 0, longs = 0;
    while (*format && (strchr("-+ #'I.*0123456789hlLqjzZt", *format) || (scans && *format == 'm'))) {
      longs += *format == 'l';
      is_long_double |= *format == 'L' || *format == 'q' || longs > 1;
      if (*format++ != '*') continue;
      is_skipped = scans;
      size_t width = scans ? room : position(&format, &in_turn);
      if (width < room && width >= count) count = width + 1;
    }
    if (!*format) break;
    char conversion = *format++;
    if (scans && conversion == '[') {
      format += *format == '^';
      if (*format) format = strchrnul(format + 1, ']');
    } else if (!strchr("diouxXbBcCsSpnaAeEfFgG", conversion)) continue;
    size_t at = is_skipped ? room : turn == SIZE_MAX ? named : in_turn++;
    if (at >= room) continue;
    if (at >= count) count = at + 1;
    if (!strchr("aAeEfFgG", conversion)) continue;
    if (is_long_double) forklift_stop("a long double in a format");
    if (!scans) kinds[at] = FORKLIFT_DOUBLE;
  }
  return count;
}

// A list that says its registers are used up, so that everything is read from the words after it.
static void *target_list(uint64_t *storage) {
  uint64_t *arguments = storage + LIST_WORDS;
#if defined(__x86_64__)
  return memcpy(storage, &(struct { unsigned gp_offset, fp_offset; void *overflow, *saved; }){48, 176, arguments, 0}, sizeof(va_list));
#elif defined(__aarch64__)
  return memcpy(storage, &(struct { void *stack, *gr_top, *vr_top; int gr_offs, vr_offs; }){arguments, 0, 0, 0, 0}, sizeof(va_list));
#else
  _Static_assert(sizeof(va_list) == sizeof(void *), "this target's va_list is not a plain pointer");
  return arguments;
#endif
}

// How many words of storage the next two need. Each argument takes at least one character.
uint64_t forklift_list_words(const char *format) { return LIST_WORDS + (format ? strlen(format) : 0); }

// The rest of a variadic call, as this target passes a va_list.
void *forklift_list_of_arguments(uint64_t *storage, const char *format, int64_t scans, struct forklift_arguments *rest) {
  uint64_t *words = storage + LIST_WORDS;
  for (size_t i = 0, count = classify(format, scans, words); i < count; i++) words[i] = next_argument(rest, words[i]);
  return target_list(storage);
}

// The source's va_list, as this target passes one.
void *forklift_list_of_list(uint64_t *storage, const char *format, int64_t scans, void *list) {
  forklift_read_source_list(list, storage + LIST_WORDS, classify(format, scans, storage + LIST_WORDS));
  return target_list(storage);
}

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

// The library has no form of these that takes a va_list.
static char *formatted(const char *format, struct forklift_arguments *rest) {
  uint64_t storage[forklift_list_words(format)];
  int (*print)(char **, const char *, void *) = (void *)vasprintf;
  char *text;
  return print(&text, format, forklift_list_of_arguments(storage, format, 0, rest)) < 0 ? 0 : text;
}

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
