// Compiled for the source ISA. Clang turns it into IR that holds that ISA's layouts and runs anywhere.
#include "boundary.h"

const struct forklift_facts forklift_source = FACTS;

// Every ISA passes a va_list as one pointer, so the target sees the prototype in boundary.h.
void forklift_read(va_list list, const char *kinds, wide *values, size_t count) __asm__("forklift_read_source_list");

void forklift_read(va_list list, const char *kinds, wide *values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (kinds[i] == FORKLIFT_INTEGER) values[i] = va_arg(list, uint64_t);
    else if (kinds[i] == FORKLIFT_DOUBLE) values[i] = (union { double value; uint64_t bits; }){va_arg(list, double)}.bits;
#if defined(__x86_64__)
    // No other target could compile the type itself.
    else {
      const uint64_t **stack = &((struct x86_list *)list)->stack;
      *stack += (uintptr_t)*stack / 8 % 2, values[i] = *(const wide *)*stack, *stack += 2;
    }
#elif __LDBL_MANT_DIG__ == 113
    else values[i] = bits_of(va_arg(list, long double));
#endif
  }
}
