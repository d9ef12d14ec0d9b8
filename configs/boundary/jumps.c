// Long jumps. Lifted code calls `_setjmp` itself, after one of the first three of these.
#include "boundary.h"
#include <pthread.h>

_Static_assert(offsetof(struct landing, target) == 16, "lifted frames count on this");

// No mask is saved in a landing, so it needs only the room that a clean-up handler's buffer does.
const size_t forklift_landing_bytes = offsetof(struct landing, target) + sizeof(__pthread_unwind_buf_t);

static sigset_t *saved_mask(void *buffer) { return (sigset_t *)((char *)buffer + forklift_source.saved_mask.offset); }

// One call may fill many buffers, and has one landing for them all.
void forklift_before___sigsetjmp(void *buffer, struct landing *landing, long saves_mask) {
  landing->buffer = buffer;
  *(uintptr_t *)buffer = (uintptr_t)landing + ((int)saves_mask ? HAS_MASK : 0);
  if ((int)saves_mask) sigprocmask(SIG_BLOCK, 0, saved_mask(buffer));
}

void forklift_before_setjmp(void *buffer, struct landing *landing, long unused) { forklift_before___sigsetjmp(buffer, landing, 1); }
void forklift_before__setjmp(void *buffer, struct landing *landing, long unused) { forklift_before___sigsetjmp(buffer, landing, 0); }

_Noreturn void LIBC(siglongjmp)(void *buffer, int value) {
  if (*(uintptr_t *)buffer & HAS_MASK) sigprocmask(SIG_SETMASK, saved_mask(buffer), 0);
  struct landing *landing = landing_of(buffer);
  landing->buffer = buffer, current_context = 0, is_in_handler = 0;
  siglongjmp(landing->target, value);
}

_Noreturn void LIBC(longjmp)(void *buffer, int value) { LIBC(siglongjmp)(buffer, value); }
_Noreturn void LIBC(_longjmp)(void *buffer, int value) { LIBC(siglongjmp)(buffer, value); }
_Noreturn void LIBC(__longjmp_chk)(void *buffer, int value) { LIBC(siglongjmp)(buffer, value); }
