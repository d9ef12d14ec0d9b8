// Calls to the printf and scanf families. The source's registers do not keep integers and floats in order, so formats are walked.
#include "boundary.h"
#include <locale.h>
#include <wchar.h>

// The storage of one call. The words of its arguments follow.
struct call { const void *format; struct rewriting *rewritings; uint64_t list[4], words[]; };
_Static_assert(sizeof(va_list) <= sizeof((struct call *)0)->list, "a list must fit before its arguments");

// A long double that the target's cannot stand for is printed or scanned as a string.
struct rewriting { struct rewriting *next; void *scanned_to; char text[]; };

#define NOWHERE SIZE_MAX
// Each position is that of an argument.
struct conversion { const char *start, *end; char letter; int is_long, is_numbered; size_t position, stars[2]; };

// Takes `n$` off the format and returns n - 1, or else returns the next position in turn.
static size_t position(const char **format, size_t *in_turn) {
  const char *end = *format;
  while (*end >= '0' && *end <= '9') end++;
  if (end == *format || *end != '$') return (*in_turn)++;
  size_t named = strtoul(*format, 0, 10) - 1;
  *format = end + 1;
  return named;
}

// Finds the one after `found`.
static int next_conversion(struct conversion *found, int scans, size_t *in_turn) {
  const char *start = strchr(found->end, '%'), *format = start + 1;
  if (!start) return 0;
  size_t turn = NOWHERE, named = position(&format, &turn);
  *found = (struct conversion){.start = start, .is_numbered = turn == NOWHERE, .position = NOWHERE, .stars = {NOWHERE, NOWHERE}};
  int is_skipped = 0, longs = 0, is_precision = 0;
  while (*format && (strchr("-+ #'I.*0123456789hlLqjzZt", *format) || (scans && *format == 'm'))) {
    longs += *format == 'l', is_precision |= *format == '.';
    found->is_long |= *format == 'L' || *format == 'q' || longs > 1;
    if (*format++ != '*') continue;
    if (scans) is_skipped = 1;
    else found->stars[is_precision] = position(&format, in_turn);
  }
  if (!*format) return 0;
  found->letter = *format++;
  int is_set = scans && found->letter == '[';
  if (is_set && *(format += *format == '^')) format = strchrnul(format + 1, ']');
  if (!is_skipped && (is_set || strchr("diouxXbBcCsSpnaAeEfFgG", found->letter))) found->position = found->is_numbered ? named : (*in_turn)++;
  found->end = format;
  return 1;
}

#define EACH_CONVERSION(found, format, scans) \
  for (size_t in_turn = 0, once = 1; once; once = 0) \
    for (struct conversion found = {.end = format}; next_conversion(&found, scans, &in_turn);)

static int is_float(const struct conversion *found) { return found->position != NOWHERE && strchr("aAeEfFgG", found->letter); }

static struct rewriting *add_rewriting(struct call *call, size_t size, void *scanned_to) {
  struct rewriting *added = allocated(sizeof *added + size + 1);
  *added = (struct rewriting){call->rewritings, scanned_to};
  return added->text[0] = 0, call->rewritings = added;
}

// How the library shows a float of 80 bits in hexadecimal: with four bits before the point.
static int print_extended(char *to, size_t size, char letter, wide bits) {
  uint64_t digits = bits, fraction = digits << 4 >> 4;
  int biased = bits >> 64 & 0x7fff, exponent = digits ? (biased ? biased : 1) - 16383 - 3 : 0, count = 15;
  while (count && !(fraction & 15)) fraction >>= 4, count--;
  const char *format = letter == 'a' ? "%s0x%lx%s%.*lxp%+d" : "%s0X%lX%s%.*lXP%+d";
  return snprintf(to, size, format, bits >> 79 & 1 ? "-" : "", digits >> 60, count ? "." : "", count, fraction, exponent);
}

static const char *printed(struct call *call, const struct conversion *found, const wide *values) {
  extern int print_quad(char *, size_t, const char *, quad) __asm__("strfromf128");
  const char *flags = found->start + 1, *point = memchr(flags, '.', found->end - flags);
  size_t n_flags = strspn(flags, "-+ #'I0");
#define HAS(flag) (memchr(flags, flag, n_flags) != 0)
  int width = found->stars[0] != NOWHERE ? (int)values[found->stars[0]] : atoi(flags + n_flags);
  int precision = found->stars[1] != NOWHERE ? (int)values[found->stars[1]] : point ? atoi(point + 1) : -1;
  quad value = forklift_widened(values[found->position]);
  int is_finite = __builtin_isfinite(value), is_hexadecimal = (found->letter | 32) == 'a';
  int is_extended = forklift_source.long_double_bits == 80 && is_finite;
  if (HAS('#') || HAS('I') || (HAS('\'') && *localeconv()->thousands_sep) || (is_extended && precision >= 0))
    forklift_stop("this format for a long double that the target lacks");

  char format[16];
  sprintf(format, precision < 0 ? "%%%c" : "%%.%2$d%1$c", found->letter, precision);
  size_t size = is_extended ? 32 : print_quad(0, 0, format, value) + 1;
  char *number = add_rewriting(call, size, 0)->text;
  is_extended ? print_extended(number, size, found->letter, values[found->position]) : print_quad(number, size, format, value);

  const char *sign = *number == '-' ? (number++, "-") : HAS('+') ? "+" : HAS(' ') ? " " : "";
  int spare = abs(width) - (int)(strlen(sign) + strlen(number)), is_left = HAS('-') || width < 0, prefix = is_hexadecimal && is_finite ? 2 : 0;
  int padding = spare > 0 ? spare : 0, zeros = HAS('0') && !is_left && is_finite ? padding : 0;
  char *text = add_rewriting(call, padding + size + 1, 0)->text;
  sprintf(text, "%*s%s%.*s%.*d%s%*s", is_left ? 0 : padding - zeros, "", sign, prefix, number, zeros, 0, number + prefix, is_left ? padding : 0, "");
  return text;
}

// Whether the target's library, given its own long double, does as the source's would.
static int is_native(const struct conversion *found, int scans, wide value) {
  if (forklift_source.long_double_bits == forklift_target.long_double_bits) return 1;
  quad exact = forklift_widened(value);
  return !scans && (found->letter | 32) != 'a' && (exact != exact || (long double)exact == exact);
}

enum { LONGEST_SCANNED = 6000 };

// Turns each long double into what the target can take, and gives `call` a format to match.
static void adapt_long_doubles(struct call *call, const char *format, int style, char *kinds, wide *values) {
  int scans = style & FORKLIFT_SCANS;
  const char *copied = format;
  char *adapted = 0, *end;
  EACH_CONVERSION(found, format, scans) {
    if (!found.is_long || !is_float(&found)) continue;
    if (!forklift_source.long_double_bits) forklift_stop("a long double in a format");
    if (is_native(&found, scans, values[found.position])) continue;
    if (found.is_numbered || style & FORKLIFT_WIDE) forklift_stop("a long double that the target lacks, in a wide or numbered format,");
    if (!adapted) end = adapted = add_rewriting(call, 8 * strlen(format), 0)->text;
    end = mempcpy(end, copied, found.start - copied), copied = found.end;
    if (scans) {
      int width = atoi(found.start + 1);
      end += sprintf(end, " %%%d[0-9a-zA-Z%.1s+-]", width > 0 && width < LONGEST_SCANNED ? width : LONGEST_SCANNED, localeconv()->decimal_point);
      values[found.position] = (uintptr_t)add_rewriting(call, LONGEST_SCANNED, (void *)(uintptr_t)values[found.position])->text;
      continue;
    }
    values[found.position] = (uintptr_t)printed(call, &found, values), kinds[found.position] = FORKLIFT_INTEGER;
    // A zero with no digits uses up an argument, and prints nothing.
    for (int i = 0; i < 2; i++)
      if (found.stars[i] != NOWHERE) values[found.stars[i]] = 0, end = stpcpy(end, "%.0d");
    end = stpcpy(end, "%s");
  }
  if (adapted) strcpy(end, copied), call->format = adapted;
}

// A list that says its registers are used up, so that everything is read from the words.
static void *target_list(struct call *call) {
#if defined(__x86_64__)
  return memcpy(call->list, &(struct x86_list){48, 176, call->words}, sizeof(va_list));
#elif defined(__aarch64__)
  return memcpy(call->list, &(struct arm_list){call->words}, sizeof(va_list));
#else
  _Static_assert(sizeof(va_list) == sizeof(void *), "this target's va_list is not a plain pointer");
  return call->words;
#endif
}

static size_t length_of(const void *format, int style) { return !format ? 0 : style & FORKLIFT_WIDE ? wcslen(format) : strlen(format); }

// How many words of storage a call needs. Each word of its arguments takes at least one character.
uint64_t forklift_call_words(const void *format, int64_t style) { return sizeof(struct call) / 8 + length_of(format, style); }

// Returns `arguments`, which are the source's va_list or the rest of a call, as this target passes a va_list.
// The format to go with that is then the first word of `storage`.
void *forklift_begin_call(void *storage, const void *given, int64_t style, void *arguments) {
  struct call *call = storage;
  size_t room = length_of(given, style), count = 0, has_long_double = 0;
  char kinds[room + 1], narrow[style & FORKLIFT_WIDE ? room + 1 : 1];
  for (size_t i = 0; i < sizeof narrow; i++) narrow[i] = i + 1 == sizeof narrow ? 0 : ((const uint32_t *)given)[i] < 128 ? ((const uint32_t *)given)[i] : '?';
  const char *format = given && !(style & FORKLIFT_WIDE) ? given : narrow;
  int scans = style & FORKLIFT_SCANS;
  call->format = given, call->rewritings = 0;
  memset(kinds, FORKLIFT_INTEGER, room);
  EACH_CONVERSION(found, format, scans) {
    size_t positions[] = {found.position, found.stars[0], found.stars[1]};
    for (size_t i = 0; i < COUNT(positions); i++)
      if (positions[i] < room && positions[i] >= count) count = positions[i] + 1;
    if (!is_float(&found) || found.position >= room) continue;
    has_long_double |= found.is_long;
    if (!scans) kinds[found.position] = found.is_long ? FORKLIFT_LONG_DOUBLE : FORKLIFT_DOUBLE;
  }

  wide values[count + 1];
  if (style & FORKLIFT_LISTED) forklift_read_source_list(arguments, kinds, values, count);
  else for (size_t i = 0; i < count; i++) values[i] = next_argument(arguments, kinds[i]);
  if (has_long_double) adapt_long_doubles(call, format, style, kinds, values);
  uint64_t *word = call->words;
  for (size_t i = 0; i < count; i++) {
    if (kinds[i] != FORKLIFT_LONG_DOUBLE) *word++ = values[i];
    else word += (word - call->words) % 2, *(long double *)word = forklift_widened(values[i]), word += 2;
  }
  return target_list(call);
}

void forklift_end_call(void *storage) {
  for (struct rewriting *each = ((struct call *)storage)->rewritings, *next; each; each = next) {
    if (each->scanned_to && *each->text) {
      char *end;
      struct forklift_long_double value = LIBC(strtold)(each->text, &end);
      if (*end) forklift_stop("scanning a long double that the target lacks, from a word that is not just a number,");
      memcpy(each->scanned_to, &value, forklift_source.long_double_bits / 8);
    }
    next = each->next, free(each);
  }
}

static char *formatted(const char *format, struct forklift_arguments *rest) {
  _Alignas(16) uint64_t storage[forklift_call_words(format, 0)];
  int (*print)(char **, const char *, void *) = (void *)vasprintf;
  void *list = forklift_begin_call(storage, format, 0, rest);
  char *text;
  if (print(&text, (char *)storage[0], list) < 0) text = 0;
  return forklift_end_call(storage), text;
}
