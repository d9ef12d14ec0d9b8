// The kernel's `struct sigaction`. The target's library would refuse the signals that C libraries keep for themselves.
#include "kernel.h"

enum { HAS_RESTORER = 0x4000000, N_SIGNALS = 64 };

// RISC-V has no restorer, so there the mask comes one word sooner.
enum { HANDLER_WORD, FLAGS_WORD, RESTORER_WORD, ACTION_WORDS = 4 };
static size_t mask_word(const struct forklift_facts *side) { return side->elf_machine == EM_RISCV ? RESTORER_WORD : RESTORER_WORD + 1; }

// What a handler returns to: the target's, and the one that the program gave, which never runs.
static struct restorer { uint64_t flag, address; } native_restorer, given_restorers[N_SIGNALS + 1];

static struct restorer restorer_in(const uint64_t *action, const struct forklift_facts *side) {
  return mask_word(side) == RESTORER_WORD ? (struct restorer){0} : (struct restorer){action[FLAGS_WORD] & HAS_RESTORER, action[RESTORER_WORD]};
}

static void find_restorer(void) {
  uint64_t first[ACTION_WORDS], found[ACTION_WORDS];
  syscall(SYS_rt_sigaction, SIGURG, 0, first, sizeof *first);
  signal(SIGURG, (sighandler_t)first[HANDLER_WORD]);
  syscall(SYS_rt_sigaction, SIGURG, first, found, sizeof *first);
  native_restorer = restorer_in(found, &forklift_target);
}

static void convert_action(uint64_t *to, const struct forklift_facts *there, const uint64_t *from, const struct forklift_facts *here, void *handler, struct restorer restorer) {
  to[HANDLER_WORD] = (uintptr_t)handler, to[FLAGS_WORD] = (from[FLAGS_WORD] & ~HAS_RESTORER) | restorer.flag;
  to[RESTORER_WORD] = restorer.address, to[mask_word(there)] = from[mask_word(here)];
}

// A child that shares its parent's memory has handlers of its own. These are the parent's, where it has changed them.
static __thread struct { int is_on; struct { int is_changed, wants_context; void *handler; } parents[N_SIGNALS + 1]; } borrowing;

static void borrow_handlers(void) { borrowing.is_on = 1; }

static void return_handlers(void) {
  for (int number = 1; number <= N_SIGNALS; number++) {
    __auto_type parents = &borrowing.parents[number];
    if (parents->is_changed) handlers[number] = parents->handler, wants_context[number] = parents->wants_context;
  }
  memset(&borrowing, 0, sizeof borrowing);
}

static long set_action(long number, const void *action, void *old, size_t mask_bytes) {
  if (number < 1 || number > N_SIGNALS) return -EINVAL;
  uint64_t native[ACTION_WORDS], native_old[ACTION_WORDS];
  const uint64_t *given = action;
  void *previous = handler_of(number);
  struct restorer was = given_restorers[number];
  if (given) {
    __auto_type parents = &borrowing.parents[number];
    if (borrowing.is_on && !parents->is_changed++) parents->handler = previous, parents->wants_context = wants_context[number];
    void *handler = entered(number, (void *)given[HANDLER_WORD], given[FLAGS_WORD]);
    convert_action(native, &forklift_target, given, &forklift_source, handler, native_restorer);
    // qemu-user 7 looks for it there on RISC-V too.
    native[RESTORER_WORD + 1] = given[mask_word(&forklift_source)];
  }
  long status = NATIVE_CALL(rt_sigaction, number, given ? native : 0, native_old, mask_bytes);
  if (status) return status;
  if (given) given_restorers[number] = restorer_in(given, &forklift_source);
  if (old) convert_action(old, &forklift_source, native_old, &forklift_target, as_shown((void *)native_old[HANDLER_WORD], previous), was);
  return 0;
}

// As it starts its first thread, the target's library takes one of its own signals.
static long keeping_actions(long (*run)(void *), void *argument) {
  enum { LIBRARYS_SIGNAL = 33 };
  static int has_taken;
  uint64_t kept[ACTION_WORDS];
  if (has_taken) return run(argument);
  has_taken = 1, syscall(SYS_rt_sigaction, LIBRARYS_SIGNAL, 0, kept, sizeof *kept);
  long result = run(argument);
  return syscall(SYS_rt_sigaction, LIBRARYS_SIGNAL, kept, 0, sizeof *kept), result;
}
