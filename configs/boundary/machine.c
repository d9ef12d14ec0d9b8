// What lifted code asks of the machine that it runs on.
#include "boundary.h"

// `excess` is how far past a multiple of its size an atomic access lies.
void forklift_require_aligned(long excess) {
#ifndef __x86_64__
  if (excess) forklift_stop("a misaligned atomic access");
#endif
}

// A lifted function crosses as `void *`, so native code may call it as it is.
void forklift_untyped_callback(long fits_registers) {
  if (!fits_registers || forklift_source.word_extension != forklift_target.word_extension)
    forklift_stop("passing this function as `void *`, with no prototype in the header,");
}

// Passes on to the caller's frame what a function has changed in its copy of the stack arguments.
void forklift_write_back(char *original, const char *copy, const char *pristine, size_t size) {
  for (size_t i = 0; i < size; i++)
    if (copy[i] != pristine[i]) original[i] = copy[i];
}
