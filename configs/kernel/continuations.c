// Long jumps. The program's own `setjmp` takes the address of a continuation for its return address.
#include "kernel.h"

enum { MOST_REGISTERS = 32 };
// Added to its own address, this tells a continuation from whatever else a jump may lead to.
static const uintptr_t CONTINUATION_MARK = 0x636f6e74696e7565;

// It lies in the frame that made the call. `stack_pointer` is null if that frame has no fixed size.
struct continuation { uintptr_t mark; void *stack_pointer; uint64_t registers[MOST_REGISTERS]; _Alignas(16) __pthread_unwind_buf_t target; };
_Static_assert(offsetof(struct continuation, registers) == 16, "lifted frames count on this");

const size_t forklift_continuation_bytes = sizeof(struct continuation);

// Lifted code calls `_setjmp` itself with the result.
void *forklift_prepare_continuation(struct continuation *own, void *stack_pointer) {
  own->mark = (uintptr_t)own + CONTINUATION_MARK, own->stack_pointer = stack_pointer;
  return &own->target;
}

void forklift_resume(struct continuation *to, void *stack_pointer, const uint64_t *registers, size_t count) {
  if (!is_readable((uintptr_t)to) || to->mark != (uintptr_t)to + CONTINUATION_MARK) return;
  if (to->stack_pointer && to->stack_pointer != stack_pointer) return;
  memcpy(to->registers, registers, count * sizeof *registers);
  current_context = 0, is_in_handler = 0, forklift_calling_at = 0;
  _longjmp((void *)&to->target, 1);
}
