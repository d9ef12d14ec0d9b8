// <argp.h>. The library gets a copy of each parser, whose functions call the program's with arguments that fill their registers.
#include "boundary.h"
#include <argp.h>
#include <dlfcn.h>

// The library tells a function nothing of which parser it is called for, so each parser takes a pair of its own.
#define EIGHT(X, first) X(first##0) X(first##1) X(first##2) X(first##3) X(first##4) X(first##5) X(first##6) X(first##7)
#define EACH_PARSER(X) EIGHT(X, 0) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03)
static struct { long (*parse)(long, char *, struct argp_state *); char *(*filter)(long, const char *, void *); } own_parsers[32];

#define FUNCTIONS(n) \
  static error_t parse_##n(int key, char *value, struct argp_state *state) { return CALLABLE(own_parsers[n].parse)(key, value, state); } \
  static char *filter_##n(int key, const char *text, void *input) { return CALLABLE(own_parsers[n].filter)(key, text, input); }
#define BOTH_FUNCTIONS(n) {.parser = parse_##n, .help_filter = filter_##n},
EACH_PARSER(FUNCTIONS)
static const struct argp native_parsers[] = {EACH_PARSER(BOTH_FUNCTIONS)};

static size_t place_of_parser(const struct argp *own) {
  for (size_t n = 0; n < COUNT(own_parsers); n++) {
    if (!own_parsers[n].parse && !own_parsers[n].filter) own_parsers[n].parse = (void *)own->parser, own_parsers[n].filter = (void *)own->help_filter;
    if (own_parsers[n].parse == (void *)own->parser && own_parsers[n].filter == (void *)own->help_filter) return n;
  }
  forklift_stop("using more than 32 argp parsers");
}

// A parser's state leads to the copy, so it is never freed. The library's own parsers, and copies, stay as they are.
static const struct argp *native_parser(const struct argp *own) {
  if (!own) return 0;
  struct argp *copy = memcpy(allocated(sizeof *own), own, sizeof *own);
  int is_copy = 0;
  for (size_t n = 0; n < COUNT(native_parsers); n++)
    is_copy |= own->parser == native_parsers[n].parser || own->help_filter == native_parsers[n].help_filter;
  Dl_info found;
  int is_librarys = own->parser && dladdr(own->parser, &found) && strstr(found.dli_fname, "/libc.so");
  if (!is_copy && !is_librarys && (own->parser || own->help_filter)) {
    const struct argp *functions = &native_parsers[place_of_parser(own)];
    forklift_crosses_typed((uintptr_t)own->parser), forklift_crosses_typed((uintptr_t)own->help_filter);
    copy->parser = own->parser ? functions->parser : 0, copy->help_filter = own->help_filter ? functions->help_filter : 0;
  }
  if (own->children) {
    size_t count = 0;
    while (own->children[count].argp) count++;
    struct argp_child *children = allocated((count + 1) * sizeof *children);
    for (size_t i = 0; i <= count; i++) children[i] = own->children[i], children[i].argp = native_parser(children[i].argp);
    copy->children = children;
  }
  return copy;
}

error_t LIBC(argp_parse)(const void *parser, int count, char **arguments, unsigned flags, int *index, void *input) {
  __auto_type hook = argp_program_version_hook;
  if (hook) forklift_crosses_typed((uintptr_t)hook);
  argp_program_version_hook = CALLABLE(hook);
  error_t status = argp_parse(native_parser(parser), count, arguments, flags, index, input);
  return argp_program_version_hook = hook, status;
}

void LIBC(argp_help)(const void *parser, FILE *stream, unsigned flags, char *name) { argp_help(native_parser(parser), stream, flags, name); }
void LIBC(argp_state_help)(const void *state, FILE *stream, unsigned flags) { argp_state_help(state, stream, flags); }
void LIBC(argp_usage)(const void *state) { argp_state_help(state, stderr, ARGP_HELP_STD_USAGE); }

void LIBC(argp_error)(const void *state, const char *format, struct forklift_arguments *rest) {
  char *text = formatted(format, rest);
  argp_error(state, "%s", text ? text : format);
  free(text);
}

void LIBC(argp_failure)(const void *state, int status, int number, const char *format, struct forklift_arguments *rest) {
  char *text = format ? formatted(format, rest) : 0;
  argp_failure(state, status, number, format ? "%s" : 0, text ? text : format);
  free(text);
}
