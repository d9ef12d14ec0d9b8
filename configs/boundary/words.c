// Function pointers in shared structs, where source and target fill a register with a 32-bit integer in different ways.
//
// A call does not show which of its arguments are such *words*, but the header does, for each field. So the pointer is
// looked for in the structs that have lately crossed the boundary.
#include "boundary.h"

// From a struct to a function pointer: the offsets of the pointers to follow, up to a negative one. `words` has a bit for
// each integer argument, and the seventh for the result. A table ends with a path that has no offsets.
struct path { int32_t offsets[3], words; };

// The latest comes first, since an address may have held another kind of struct before.
static __thread struct root { uintptr_t start; const struct path *paths; } roots[32];

#define WORDS_DIFFER (forklift_source.word_extension != forklift_target.word_extension)

static __attribute__((noinline)) void add_root(uintptr_t start, const struct path *paths) {
  size_t place = 0;
  while (place + 1 < COUNT(roots) && (roots[place].start != start || roots[place].paths != paths)) place++;
  memmove(roots + 1, roots, place * sizeof *roots);
  roots[0] = (struct root){start, paths};
}

void forklift_shares(uintptr_t start, const struct path *paths) {
  if (WORDS_DIFFER && start) add_root(start, paths);
}

// A struct may be gone by now, and a field may never have been set.
static uintptr_t follow(uintptr_t found, const struct path *path) {
  for (size_t step = 0; found && step < COUNT(path->offsets) && path->offsets[step] >= 0; step++)
    found = is_readable(found + path->offsets[step]) ? *(uintptr_t *)(found + path->offsets[step]) : 0;
  return found;
}

static long words_by_paths(uintptr_t function) {
  long words = -1;
  for (size_t i = 0; i < COUNT(roots) && words < 0; i++)
    for (const struct path *path = roots[i].paths; path && path->offsets[0] >= 0; path++) {
      if (follow(roots[i].start, path) != function) continue;
      if (words >= 0 && words != path->words) forklift_stop("on this target, calling one function by two prototypes in a shared struct");
      words = path->words;
    }
  return words;
}

static __thread struct { uintptr_t function; long words; } known_words[64];

long forklift_words_of(void *pointer) {
  uintptr_t function = (uintptr_t)pointer;
  __auto_type known = &known_words[(function * 0x9e3779b97f4a7c15) >> 58];
  if (known->function == function) return known->words;
  long words = words_by_paths(function);
  if (words < 0 && !contains(crossed_typed, function)) forklift_stop("on this target, a call through a pointer that is in no struct lately passed");
  known->function = function;
  return known->words = words < 0 ? 0 : words;
}

// A call to native code goes by way of the module's `adapter`, which then asks where it was meant for.
__attribute__((always_inline)) void *forklift_route(void *function, void *adapter) {
  return !WORDS_DIFFER || is_lifted((uintptr_t)function) || (uintptr_t)function < NULL_PAGE ? function : (calls.routed = (uintptr_t)function, adapter);
}

// So does a call from native code, once it has arrived.
__attribute__((always_inline)) long forklift_must_reroute(void *function) {
  return WORDS_DIFFER && calls.announced != (uintptr_t)function && calls.interrupted != (uintptr_t)function;
}

void forklift_reroute(void *function) { calls.routed = calls.announced = (uintptr_t)function; }
void *forklift_routed(void) { return (void *)calls.routed; }
