// <ucontext.h>. A saved context holds a landing, as a jmp_buf does, and none of the target's registers.
#include "boundary.h"
#include <ucontext.h>

enum { MOST_CONTEXT_ARGUMENTS = 6 };
typedef void context_start(long, long, long, long, long, long);

// What lies where the source keeps its registers. One that makecontext has filled has no landing.
struct suspended { struct landing *landing; context_start *start; long arguments[MOST_CONTEXT_ARGUMENTS]; };

// Past the registers that getcontext's caller saves.
static uint8_t *modes_in(struct suspended *saved) { return (uint8_t *)saved + 240; }

#define PART(type, context, field) ((type *)((char *)(context) + forklift_source.field.offset))

// Clear of the program counter and the stack pointer, which must stay 0, since no value of theirs could be honoured.
static struct suspended *suspended_in(const void *context) {
  return (void *)(PART(char, context, machine) + (forklift_source.pointers[0].offset == forklift_source.machine.offset ? 256 : 0));
}

void *forklift_buffer_of_context(void *context) {
  *PART(uint64_t, context, pointers[0]) = *PART(uint64_t, context, pointers[1]) = 0;
  sigprocmask(SIG_BLOCK, 0, PART(sigset_t, context, context[1]));
  struct suspended *saved = suspended_in(context);
  modes_in(saved)[0] = forklift_read_cell(MODES), modes_in(saved)[1] = forklift_read_cell(EXTENDED_MODES);
  return saved;
}

// Lifted code calls `_setjmp` itself after this, in place of the next.
void forklift_before_getcontext(struct suspended *buffer, struct landing *landing, long unused) { landing->buffer = buffer, buffer->landing = landing; }
int LIBC(getcontext)(void *context) { forklift_stop("calling getcontext through a pointer"); }

int LIBC(setcontext)(const void *context);

static __thread const void *starting;

static void start_context(void) {
  const void *link = ((void *const *)starting)[1];
  struct suspended made = *suspended_in(starting);
  made.start(made.arguments[0], made.arguments[1], made.arguments[2], made.arguments[3], made.arguments[4], made.arguments[5]);
  link ? LIBC(setcontext)(link) : (exit(0), 0);
}

static void start_on_own_stack(const void *context) {
  // It takes kilobytes, which the stack that is running may not have.
  static __thread ucontext_t *native;
  getcontext(native = native ?: allocated(sizeof *native));
  native->uc_stack = *PART(stack_t, context, context[0]), native->uc_link = 0, starting = context;
  makecontext(native, start_context, 0);
  setcontext(native);
}

int LIBC(setcontext)(const void *context) {
  struct suspended *saved = suspended_in(context);
  if (*PART(uint64_t, context, pointers[0]) || *PART(uint64_t, context, pointers[1]) || !(saved->landing || saved->start))
    forklift_stop("resuming a context that a signal gave, whose registers were changed, or that swapcontext has come back from,");
  sigprocmask(SIG_SETMASK, PART(sigset_t, context, context[1]), 0);
  current_context = 0, is_in_handler = 0;
  forklift_write_cell(MODES, modes_in(saved)[0]), forklift_write_cell(EXTENDED_MODES, modes_in(saved)[1]);
  if (!saved->landing) start_on_own_stack(context);
  saved->landing->buffer = saved;
  siglongjmp(saved->landing->target, 1);
}

int LIBC(swapcontext)(void *own, const void *next) {
  struct landing landing;
  *(struct suspended *)forklift_buffer_of_context(own) = (struct suspended){&landing};
  if (!_setjmp(landing.target)) LIBC(setcontext)(next);
  // This frame is about to go.
  *(struct suspended *)landing.buffer = (struct suspended){0};
  return 0;
}

void LIBC(makecontext)(void *context, context_start *start, int count, struct forklift_arguments *rest) {
  if (count > MOST_CONTEXT_ARGUMENTS) forklift_stop("a context whose function takes more than six arguments");
  struct suspended *made = suspended_in(context);
  *made = (struct suspended){0, start};
  for (int i = 0; i < count; i++) made->arguments[i] = next_argument(rest, FORKLIFT_INTEGER);
}
