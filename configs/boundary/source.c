// Compiled for the source ISA. Clang turns it into IR that holds that ISA's layouts and runs anywhere.
#include "boundary.h"

const struct forklift_facts forklift_source = FACTS;

// Every ISA passes a va_list as one pointer, so the target sees the prototype in boundary.h.
void forklift_read(va_list list, uint64_t *kinds, size_t count) __asm__("forklift_read_source_list");

void forklift_read(va_list list, uint64_t *kinds, size_t count) {
  for (uint64_t *word = kinds; word < kinds + count; word++) {
    if (*word == FORKLIFT_INTEGER) *word = va_arg(list, uint64_t);
    else *word = (union { double value; uint64_t bits; }){va_arg(list, double)}.bits;
  }
}
