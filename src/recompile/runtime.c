// The part of the libc boundary that depends on the target. `recompile` compiles it for that target
// and links it into modules that call the printf or scanf families.
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum kind { INTEGER, DOUBLE };

struct words { const uint64_t *next; int64_t left; };

// Takes `n$` off the format and returns n - 1, or else returns the next position in turn.
static size_t position(const char **format, size_t *in_turn) {
  const char *end = *format + strspn(*format, "0123456789");
  if (end == *format || *end != '$') return (*in_turn)++;
  size_t named = strtoul(*format, 0, 10) - 1;
  *format = end + 1;
  return named;
}

// Marks which of printf's arguments are doubles, and returns how many arguments there are.
static size_t classify(const char *format, uint64_t *kinds, size_t room) {
  size_t count = 0, in_turn = 0;
  while ((format = strchr(format, '%'))) {
    format++;
    size_t turn = SIZE_MAX, named = position(&format, &turn);
    int is_long_double = 0, longs = 0;
    while (*format && strchr("-+ #'I.*0123456789hlLqjzZt", *format)) {
      longs += *format == 'l';
      is_long_double |= *format == 'L' || *format == 'q' || longs > 1;
      if (*format++ != '*') continue;
      size_t width = position(&format, &in_turn);
      if (width < room && width >= count) count = width + 1;
    }
    if (!*format) break;
    char conversion = *format++;
    if (!strchr("diouxXbBcCsSpnaAeEfFgG", conversion)) continue;
    size_t at = turn == SIZE_MAX ? named : in_turn++;
    if (at >= room) continue;
    if (at >= count) count = at + 1;
    kinds[at] = strchr("aAeEfFgG", conversion) ? DOUBLE : INTEGER;
    if (kinds[at] == DOUBLE && is_long_double) {
      fputs("forklift: a format prints a long double, which is not supported\n", stderr);
      abort();
    }
  }
  return count;
}

// Gathers the arguments that `format` calls for from the source ABI's registers and stack, and
// returns them as this target passes a va_list. `storage` has strlen(format) + 4 words.
void *forklift_va_list(uint64_t *storage, const char *format, int64_t scans, int64_t doubles_as_integers,
                       const uint64_t *integer_registers, int64_t n_integers, const uint64_t *float_registers,
                       int64_t n_floats, const uint64_t *stack_arguments, int64_t stack_bytes) {
  struct words integers = {integer_registers, n_integers}, floats = {float_registers, n_floats};
  struct words stack = {stack_arguments, stack_bytes / 8};
  uint64_t *arguments = storage + 4;
  size_t room = strlen(format);
  memset(arguments, INTEGER, room * sizeof *arguments);
  // scanf takes only pointers, and ignores any to spare.
  size_t count = scans ? room : classify(format, arguments, room);
  for (size_t i = 0; i < count; i++) {
    struct words *from = arguments[i] == DOUBLE && !doubles_as_integers ? &floats : &integers;
    if (from->left <= 0) from = &stack;
    arguments[i] = from->left-- > 0 ? *from->next++ : 0;
  }

  // Each list says that its registers are used up, so that everything is read from `arguments`.
  _Static_assert(sizeof(va_list) <= 4 * sizeof *storage, "the list must fit before the arguments");
#if defined(__x86_64__)
  memcpy(storage, &(struct { unsigned gp_offset, fp_offset; void *overflow, *saved; }){48, 176, arguments, 0}, sizeof(va_list));
  return storage;
#elif defined(__aarch64__)
  memcpy(storage, &(struct { void *stack, *gr_top, *vr_top; int gr_offs, vr_offs; }){arguments, 0, 0, 0, 0}, sizeof(va_list));
  return storage;
#else
  _Static_assert(sizeof(va_list) == sizeof(void *), "this target's va_list is not a plain pointer");
  return arguments;
#endif
}
