// The variadic arguments that native code gives a lifted function. Nothing says which of them are floats.
//
// Where integers and floats travel apart, each kind keeps its order, and that is all that a reader needs. Where they are
// one sequence, so is a list whose registers are used up. Only from the first to the second is there no way.
#include "boundary.h"

// Native code's stack arguments have no known end. C promises no more than 127 in a call.
enum { MOST_STACK_WORDS = 128 };

// Each float takes two words.
static struct forklift_arguments unread(void *list) {
#if defined(__x86_64__)
  struct x86_list *x86 = list;
  return (struct forklift_arguments){{x86->saved + x86->integers / 8, 6 - x86->integers / 8}, {x86->saved + x86->floats / 8, 11 - x86->floats / 16}, {x86->stack}};
#elif defined(__aarch64__)
  struct arm_list *arm = list;
  int integers = arm->integers < 0 ? -arm->integers / 8 : 0, floats = arm->floats < 0 ? -arm->floats / 16 : 0;
  return (struct forklift_arguments){{arm->integers_end - integers, integers}, {arm->floats_end - 2 * floats, floats}, {arm->stack}};
#else
  return (struct forklift_arguments){.stack = {list}, .floats_style = FORKLIFT_AS_INTEGERS};
#endif
}

// Takes `count` integers from `rest`. Those that lie past the end of the stack are 0.
static void take_integers(uint64_t *to, struct forklift_arguments *rest, size_t count) {
  enum { SMALLEST_PAGE = 4096 };
  size_t in_page = -(uintptr_t)rest->stack.next % SMALLEST_PAGE / 8;
  rest->stack.left = count <= in_page || is_readable((uintptr_t)(rest->stack.next + in_page)) ? count : in_page;
  for (size_t i = 0; i < count; i++) to[i] = next_argument(rest, FORKLIFT_INTEGER);
}

static void require_order(const struct forklift_arguments *rest) {
  if (forklift_source.elf_machine == EM_RISCV && rest->floats_style != FORKLIFT_AS_INTEGERS)
    forklift_stop("passing variadic arguments from this target to code that came from RISC-V");
}

struct source_list { union { struct x86_list x86; struct arm_list arm; }; uint64_t saved[22], stack[2 + MOST_STACK_WORDS]; };
_Static_assert(sizeof(struct source_list) <= 160 * 8, "lifted code counts on this");

// The target's `list`, as the source passes one.
void *forklift_source_list(struct source_list *own, void *list) {
  struct forklift_arguments rest = unread(list);
  int64_t integers = rest.integers.left, floats = rest.floats.left;
  require_order(&rest);
  switch (forklift_source.elf_machine) {
    case EM_RISCV: return (void *)rest.stack.next;
    case EM_AARCH64:
      own->arm = (struct arm_list){rest.stack.next, rest.integers.next + integers, rest.floats.next + 2 * floats, -8 * integers, -16 * floats};
      return own;
    case EM_X86_64:
      integers = integers < 6 ? integers : 6;
      take_integers(own->saved + 6 - integers, &rest, integers);
      if (floats) memcpy(own->saved + 22 - 2 * floats, rest.floats.next, 16 * floats);
      own->x86 = (struct x86_list){48 - 8 * integers, 176 - 16 * floats, rest.stack.next, own->saved};
      if (rest.integers.left > 0) take_integers(own->stack, &rest, COUNT(own->stack)), own->x86.stack = own->stack;
      return own;
    default: forklift_stop("passing a va_list to code from this source");
  }
}

// Fills the source's free registers and its stack from the target's `list`, for a function that reads them itself.
void forklift_spread(void *list, uint64_t *integers, long n_integers, uint64_t *floats, long n_floats, uint64_t *stack) {
  struct forklift_arguments rest = unread(list);
  require_order(&rest);
  if (n_floats && rest.floats_style == FORKLIFT_AS_INTEGERS) forklift_stop("on this target, a variadic function that reads floats itself");
  take_integers(integers, &rest, n_integers), take_integers(stack, &rest, MOST_STACK_WORDS);
  for (long i = 0; i < n_floats; i++) floats[i] = i < rest.floats.left ? rest.floats.next[2 * i] : 0;
}

// A function that only hands its arguments on needs no such guesswork. It is given this mark and a finished list instead.
static const char mark;

void forklift_hand_on(void *list, struct source_list *own, const void **stack) { stack[0] = &mark, stack[1] = forklift_source_list(own, list); }

static int is_within(long bytes_left, long each, long most) { return bytes_left >= 0 && bytes_left % each == 0 && bytes_left / each <= most; }

// Goes before each of its calls, and puts that list in place of any that va_start has made in its frame, past what was skipped.
void forklift_replace_lists(char *frame, long bytes, const uint64_t *stack, long n_stack_bytes, long n_integers, long n_floats) {
  if (n_stack_bytes < 16 || stack[0] != (uintptr_t)&mark) return;
  for (char *place = frame; place + sizeof(struct x86_list) <= frame + bytes; place += 8) {
    struct x86_list *x86 = (void *)place;
    struct arm_list *arm = (void *)place;
    if (forklift_source.elf_machine == EM_X86_64) {
      if (x86->stack != stack || (const char *)x86->saved + 176 < frame || (const char *)x86->saved > frame + bytes) continue;
      if (!is_within(48 - (long)x86->integers, 8, n_integers) || !is_within(176 - (long)x86->floats, 16, n_floats)) continue;
      struct x86_list own = *(struct x86_list *)stack[1];
      for (long skipped = 48 - 8 * n_integers; skipped < x86->integers; skipped += 8) own.integers < 48 ? own.integers += 8 : !own.stack++;
      for (long skipped = 176 - 16 * n_floats; skipped < x86->floats; skipped += 16) own.floats < 176 ? own.floats += 16 : !own.stack++;
      *x86 = own;
    } else if (place + sizeof *arm <= frame + bytes) {
      if (arm->stack != stack || !is_within(-(long)arm->integers, 8, n_integers) || !is_within(-(long)arm->floats, 16, n_floats)) continue;
      if ((const char *)arm->integers_end < frame || (const char *)arm->floats_end < frame) continue;
      struct arm_list own = *(struct arm_list *)stack[1];
      for (long skipped = -8 * n_integers; skipped < arm->integers; skipped += 8) own.integers < 0 ? own.integers += 8 : !own.stack++;
      for (long skipped = -16 * n_floats; skipped < arm->floats; skipped += 16) own.floats < 0 ? own.floats += 16 : !own.stack++;
      *arm = own;
    }
  }
}
