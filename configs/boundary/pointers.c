// Only a function pointer that crosses with its prototype can be adapted. One that a header hides as data may be stored
// and handed back, but only its own side can call it.
#include "boundary.h"
#include <dlfcn.h>
#include <link.h>

// The linker's bounds of the section that holds all that lifted pointers lead to.
extern const char __start_forklift_entries[] __attribute__((weak, visibility("hidden")));
extern const char __stop_forklift_entries[] __attribute__((weak, visibility("hidden")));

// Sets of addresses. They cannot allocate, since the program may be an allocator or in a signal handler.
enum { N_PLACES = 1 << 14, LONGEST_SEARCH = 256, NULL_PAGE = 4096 };
static uintptr_t crossed_typed[N_PLACES], crossed_as_void[N_PLACES];

static uintptr_t *place_of(uintptr_t *set, uintptr_t address, size_t tries) {
  return &set[((address * 0x9e3779b97f4a7c15 >> 50) + tries) % N_PLACES];
}

static int contains(uintptr_t *set, uintptr_t address) {
  for (size_t tries = 0; tries < LONGEST_SEARCH; tries++) {
    uintptr_t found = __atomic_load_n(place_of(set, address, tries), __ATOMIC_RELAXED);
    if (!found || found == address) return found != 0;
  }
  return 0;
}

static void insert(uintptr_t *set, uintptr_t address) {
  for (size_t tries = 0; tries < LONGEST_SEARCH; tries++) {
    uintptr_t found = 0;
    if (__atomic_compare_exchange_n(place_of(set, address, tries), &found, address, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST) || found == address) return;
  }
  forklift_stop("passing so many different functions to or from another library");
}

static int is_lifted(uintptr_t address) {
  return address >= (uintptr_t)__start_forklift_entries && address < (uintptr_t)__stop_forklift_entries;
}

static int has_code_at(struct dl_phdr_info *object, size_t size, void *address) {
  for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
    if (segment->p_type == PT_LOAD && (uintptr_t)address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
      return segment->p_flags & PF_X ? 1 : -1;
  return 0;
}

void forklift_crosses_typed(uintptr_t address) {
  if (!contains(crossed_typed, address)) insert(crossed_typed, address);
}

// Most pointers lie in no loaded object, which is quick to find.
void forklift_crosses_as_void(uintptr_t address) {
  struct dl_find_object object;
  if (_dl_find_object((void *)address, &object) || contains(crossed_as_void, address)) return;
  if (dl_iterate_phdr(has_code_at, (void *)address) == 1) insert(crossed_as_void, address);
}

// Where prototypes cross in memory too, a pointer that was never seen to cross may have gone that way.
static int is_hidden(uintptr_t function, long trusts_unseen) { return !trusts_unseen || contains(crossed_as_void, function); }

void forklift_calling(uintptr_t function, long trusts_unseen) {
  if (function < NULL_PAGE || contains(crossed_typed, function)) return;
  if (is_lifted(function)) announced_calls++;
  else if (is_hidden(function, trusts_unseen)) forklift_stop("calling a function that another library gave as data, with no prototype,");
}

void forklift_entered(uintptr_t function, long trusts_unseen) {
  if (contains(crossed_typed, function)) return;
  if (announced_calls) announced_calls--;
  else if (is_hidden(function, trusts_unseen)) forklift_stop("a call from another library to a function that it got as data, with no prototype,");
}
