// Only a function pointer that crosses with its prototype can be adapted. One that a header hides as data may be stored
// and handed back, but only its own side can call it.
#include "boundary.h"
#include <dlfcn.h>

// The linker's bounds of the section that holds all that lifted pointers lead to.
extern const char __start_forklift_entries[] __attribute__((weak, visibility("hidden")));
extern const char __stop_forklift_entries[] __attribute__((weak, visibility("hidden")));

static int is_lifted(uintptr_t address) {
  return address >= (uintptr_t)__start_forklift_entries && address < (uintptr_t)__stop_forklift_entries;
}

// Sets of addresses. They cannot allocate, since the program may be an allocator or in a signal handler.
enum { PLACE_BITS = 14, LONGEST_SEARCH = 128, NULL_PAGE = 4096 };
static uintptr_t crossed_typed[1 << PLACE_BITS], crossed_as_void[1 << PLACE_BITS];

// Where `address` is, or else where it would go; null if there is no room.
static uintptr_t *place_of(uintptr_t *set, uintptr_t address) {
  for (size_t tries = 0; tries < LONGEST_SEARCH; tries++) {
    uintptr_t *place = &set[((address * 0x9e3779b97f4a7c15 >> (64 - PLACE_BITS)) + tries) % (1 << PLACE_BITS)];
    uintptr_t found = __atomic_load_n(place, __ATOMIC_RELAXED);
    if (!found || found == address) return place;
  }
  return 0;
}

static int contains(uintptr_t *set, uintptr_t address) {
  uintptr_t *place = place_of(set, address);
  return place && __atomic_load_n(place, __ATOMIC_RELAXED) == address;
}

static int insert(uintptr_t *set, uintptr_t address) {
  while (!contains(set, address)) {
    uintptr_t *place = place_of(set, address);
    if (!place) return 0;
    __sync_bool_compare_and_swap(place, 0, address);
  }
  return 1;
}

void forklift_crosses_typed(uintptr_t address) {
  if (!insert(crossed_typed, address)) forklift_stop("passing so many different functions to or from another library");
}

void forklift_sent_as_void(uintptr_t address) {
  if (is_lifted(address)) insert(crossed_as_void, address);
}

// Nothing tells a library's code from its constants, so a full set is no reason to stop.
void forklift_received_as_void(uintptr_t address) {
  struct dl_find_object object;
  if (!_dl_find_object((void *)address, &object)) insert(crossed_as_void, address);
}

// Where prototypes cross in memory too, a pointer that was never seen to cross may have gone that way.
static int is_hidden(uintptr_t function, long trusts_unseen) {
  return function >= NULL_PAGE && !contains(crossed_typed, function) && (!trusts_unseen || contains(crossed_as_void, function));
}

// Calls within the port must stay cheap, so these save the registers themselves, where the target allows.
#define ASIDE static __attribute__((noinline, cold, preserve_all)) void

ASIDE calling_native(uintptr_t function, long trusts_unseen) {
  if (is_hidden(function, trusts_unseen)) forklift_stop("calling a function that another library gave as data, with no prototype,");
}

ASIDE entered_unannounced(uintptr_t function, long trusts_unseen) {
  if (calls.interrupted == function) calls.interrupted = 0;
  else if (is_hidden(function, trusts_unseen)) forklift_stop("a call from another library to a function that it got as data, with no prototype,");
}

__attribute__((always_inline)) void forklift_calling(uintptr_t function, long trusts_unseen) {
  if (!is_lifted(function)) return calling_native(function, trusts_unseen);
  // Another library's signal handler may have called in.
  if (__builtin_expect(calls.announced != 0, 0)) calls.interrupted = calls.announced;
  calls.announced = function;
}

__attribute__((always_inline)) void forklift_entered(uintptr_t function, long trusts_unseen) {
  if (calls.announced == function) calls.announced = 0;
  else entered_unannounced(function, trusts_unseen);
}
