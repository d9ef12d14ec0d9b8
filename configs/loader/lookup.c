// Finds the code that a function pointer stands for. Each ported file gets a copy of this, so that its calls inline it.
#include "loader.h"

// An address outside the images is that of native code, or of a way in to it.
__attribute__((always_inline)) void *forklift_entry(uintptr_t address) {
  const struct function_entry *known = __atomic_load_n(RECENT(address), __ATOMIC_RELAXED);
  return __builtin_expect(known && known->address == address, 1) ? known->code : forklift_search_entries(address);
}
