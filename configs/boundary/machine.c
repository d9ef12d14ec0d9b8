// What lifted code asks of the machine that it runs on.
#include "boundary.h"

// `excess` is how far past a multiple of its size an atomic access lies.
void forklift_require_aligned(long excess) {
#ifndef __x86_64__
  if (excess) forklift_stop("a misaligned atomic access");
#endif
}

// Passes on to the caller's frame what a function has changed in its copy of the stack arguments.
void forklift_write_back(char *original, const char *copy, const char *pristine, size_t size) {
  for (size_t i = 0; i < size; i++)
    if (copy[i] != pristine[i]) original[i] = copy[i];
}
