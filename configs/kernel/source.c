// Compiled for the source ISA, whose headers number the system calls. `recompile` adds their names.
#include "kernel.h"

#define KIND_AT(name) [__NR_##name] = KERNEL_##name,

const uint8_t forklift_call_kinds[MOST_CALLS] = {
  PLAIN_CALLS(KIND_AT) OWN_CALLS(KIND_AT)
#ifdef __NR_open
  OLD_CALLS(KIND_AT)
#endif
#ifdef __NR_renameat
  RENAMING_CALLS(KIND_AT)
#endif
};
