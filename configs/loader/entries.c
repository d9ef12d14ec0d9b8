// A pointer to a ported function is its address in the source's image. This finds the code that it stands for.
#include "loader.h"

enum { NULL_MARKERS = 4096 };

const struct function_entry *forklift_recent[1 << RECENT_BITS];

static void forget_entries(void) {
  for (size_t i = 0; i < COUNT(forklift_recent); i++) __atomic_store_n(&forklift_recent[i], 0, __ATOMIC_RELAXED);
}

static struct forklift_file *file_around(uintptr_t address) {
  EACH_LOADED(file) if (holds(file, address)) return file;
  return 0;
}

static _Noreturn void stop_at_unknown(const struct forklift_file *file, uintptr_t address) {
  int64_t offset = address - (uintptr_t)file->image;
  EACH(binding, file->bindings)
    if (binding->kind == CALL && binding->name.text == offset)
      forklift_fail("%s: it called `%s`, which no ported file defines", file->name, text_at(file, offset));
  forklift_fail("%s:%#lx: it went to an address that is no known function; if one starts there, port it with --entry %s:%#lx",
                file->name, file->origin + offset, file->name, file->origin + offset);
}

void *forklift_search_entries(uintptr_t address) {
  const struct forklift_file *file = file_around(address);
  if (!file) return (void *)address;
  for (size_t low = 0, high = file->entries.count; low < high;) {
    const struct function_entry *middle = &file->entries.items[(low + high) / 2];
    if (middle->address == address) return __atomic_store_n(RECENT(address), middle, __ATOMIC_RELAXED), middle->code;
    if (middle->address < address) low = (low + high) / 2 + 1;
    else high = (low + high) / 2;
  }
  stop_at_unknown(file, address);
}

// The reverse, for a pointer that native code hands back.
uintptr_t forklift_source_address(void *code) {
  EACH_LOADED(file) EACH(entry, file->entries) if (entry->code == code) return entry->address;
  return (uintptr_t)code;
}

// Each of `thunks` is a native function that calls the address in its place in `addresses`.
void *forklift_thunk(uintptr_t address, uintptr_t *addresses, void *const *thunks, size_t count) {
  if (address + NULL_MARKERS < 2 * NULL_MARKERS) return (void *)address;
  for (size_t i = 0; i < count; i++) {
    uintptr_t owner = __atomic_load_n(&addresses[i], __ATOMIC_ACQUIRE);
    if (!owner) __atomic_compare_exchange_n(&addresses[i], &owner, address, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    if (!owner || owner == address) return thunks[i];
  }
  forklift_stop("passing so many different callbacks of one type to native code");
}

// 0 unless `code` is one of `thunks`.
uintptr_t forklift_thunk_address(void *code, const uintptr_t *addresses, void *const *thunks, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (thunks[i] == code) return addresses[i];
  return 0;
}
