// Functions that cross to or from another library as `void *`. Each may be stored and handed back, but with no
// prototype to adapt it by, only its own side can call it.
#include "boundary.h"
#include <dlfcn.h>
#include <link.h>

// The addresses in code that have crossed so, by their hash.
struct crossed { struct crossed *next; uintptr_t address; int is_native; };
static struct crossed *crossed[4096];

static struct crossed **bucket_of(uintptr_t address) { return &crossed[(address ^ address >> 12) % COUNT(crossed)]; }

static struct crossed *find_crossed(uintptr_t address) {
  struct crossed *found = __atomic_load_n(bucket_of(address), __ATOMIC_ACQUIRE);
  while (found && found->address != address) found = found->next;
  return found;
}

static int has_code_at(struct dl_phdr_info *object, size_t size, void *address) {
  for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
    if (segment->p_type == PT_LOAD && (uintptr_t)address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
      return segment->p_flags & PF_X ? 1 : -1;
  return 0;
}

// The first crossing shows whose it is. Most pointers lie in no loaded object, which is quick to find.
static void cross(uintptr_t address, int is_native) {
  struct dl_find_object object;
  if (_dl_find_object((void *)address, &object) || find_crossed(address) || dl_iterate_phdr(has_code_at, (void *)address) != 1) return;
  struct crossed *new = malloc(sizeof *new);
  if (!new) forklift_stop("passing `void *` with no memory left");
  *new = (struct crossed){.address = address, .is_native = is_native};
  while (!__atomic_compare_exchange_n(bucket_of(address), &new->next, new, 0, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {}
}

void forklift_sent_untyped(uintptr_t address) { cross(address, 0); }
void forklift_received_untyped(uintptr_t address) { cross(address, 1); }

void forklift_calling(void *function) {
  struct crossed *found = find_crossed((uintptr_t)function);
  if (found && found->is_native) forklift_stop("calling a function that another library gave as `void *`");
  announced_callee = function;
}

void forklift_entered(void *function) {
  if (announced_callee != function && find_crossed((uintptr_t)function))
    forklift_stop("a call from another library to a function that it got as `void *`");
  announced_callee = 0;
}

// A module with labels that could be taken for functions has one of its own.
void forklift_require_function(uintptr_t callback) {}
