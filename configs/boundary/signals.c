// Signal handlers, their stacks, and the signals that instructions raise.
#include "boundary.h"
#include <pthread.h>
#include <unistd.h>

// What a call through a pointer passes beyond the target's registers. A handler may interrupt one.
enum { N_CELLS = 129 };
__attribute__((weak)) __thread unsigned __int128 forklift_registers[N_CELLS];

__attribute__((weak)) __thread volatile uintptr_t forklift_calling_at;

// Lifted functions can be called natively, as long as every argument fills its register.
typedef void lifted_handler(long, siginfo_t *, void *);
static lifted_handler *volatile handlers[NSIG];
static volatile char wants_context[NSIG];

// The fault that this thread is sending itself.
static __thread volatile struct { int number, code; void *address; } sent;

// The alternate stack that the program gave, and the larger one that stands in for it, if one does.
static __thread stack_t given_stack, roomier_stack;

static void hide_roomier(stack_t *stack) {
  if (stack->ss_sp && stack->ss_sp == roomier_stack.ss_sp) stack->ss_sp = given_stack.ss_sp, stack->ss_size = given_stack.ss_size;
}

static uint64_t digest_of_machine(const char *context) {
  const uint64_t *words = (const uint64_t *)(context + forklift_source.machine.offset);
  uint64_t digest = 0;
  for (size_t i = 0; i < forklift_source.machine.size / 8; i++) digest = (digest ^ digest >> 32) * 0x9e3779b97f4a7c15 + words[i];
  return digest;
}

static int spans(struct forklift_field field, int64_t start, int64_t end) {
  return start >= (int64_t)field.offset && end <= (int64_t)(field.offset + field.size);
}

// A function is about to use `pointer`, from `start` up to `end`. Whatever starts in the stack or the mask stays there.
void forklift_may_touch(uintptr_t pointer, int64_t start, int64_t end) {
  if (!pointer || pointer != (uintptr_t)current_context || end <= (int64_t)forklift_source.context[0].offset) return;
  for (size_t i = 0; i < 2; i++)
    if (spans(forklift_source.context[i], start, start + 1) || spans(forklift_source.pointers[i], start, end)) return;
  // One load may take both, where the program counter follows the stack pointer.
  struct forklift_field both = {forklift_source.pointers[1].offset, 16};
  if (forklift_source.pointers[0].offset == both.offset + 8 && spans(both, start, end)) return;
  forklift_stop("a handler that may use registers in its context, other than the program counter and stack pointer,");
}

// The kernel's mask is one word; what follows it in the native context belongs to something else.
static void call_with_context(int number, siginfo_t *info, ucontext_t *native, uintptr_t calling_at) {
  char *context = memset(__builtin_alloca(forklift_source.context_size), 0, forklift_source.context_size);
  stack_t *stack = (stack_t *)(context + forklift_source.context[0].offset);
  uint64_t *mask = (uint64_t *)(context + forklift_source.context[1].offset);
  *stack = native->uc_stack, *mask = *(uint64_t *)&native->uc_sigmask;
  hide_roomier(stack);
  copy_fields(context, forklift_source.pointers, native, forklift_target.pointers, COUNT(forklift_target.pointers));
  // C libraries look at this to tell whether a call may be cancelled.
  if (calling_at) *(uintptr_t *)(context + forklift_source.pointers[0].offset) = calling_at;
  uint64_t machine = digest_of_machine(context);
  void *outer = current_context;
  current_context = context;
  CALLABLE(handlers[number])(number, info, context);
  current_context = outer;
  if (digest_of_machine(context) != machine) forklift_stop("changing the registers in a signal's context");
  *(uint64_t *)&native->uc_sigmask = *mask;
}

// An alternate stack may be small, so only the cells in use are saved.
static void on_signal(int number, siginfo_t *info, void *context) {
  unsigned char used[N_CELLS];
  size_t n_used = 0;
  for (size_t i = 0; i < N_CELLS; i++)
    if (forklift_registers[i]) used[n_used++] = i;
  unsigned __int128 interrupted[n_used + 1];
  for (size_t i = 0; i < n_used; i++) interrupted[i] = forklift_registers[used[i]];

  uintptr_t was_announced = calls.announced, was_routed = calls.routed, calling_at = forklift_calling_at;
  struct environment was_environment = environment;
  char was_in_handler = is_in_handler;
  forklift_enter_handler(), is_in_handler = 1, forklift_calling_at = 0;
  calls.announced = (uintptr_t)handlers[number];
  int is_sent = sent.number == number;
  if (is_sent) sent.number = 0;
  if (wants_context[number]) {
    if (is_sent) info->si_code = sent.code, info->si_addr = sent.code == SI_KERNEL ? 0 : sent.address;
    call_with_context(number, info, context, calling_at);
  } else CALLABLE(handlers[number])(number, info, 0);

  calls.announced = was_announced, calls.routed = was_routed, environment = was_environment, is_in_handler = was_in_handler;
  forklift_calling_at = calling_at;
  memset(forklift_registers, 0, sizeof forklift_registers);
  for (size_t i = 0; i < n_used; i++) forklift_registers[used[i]] = interrupted[i];
}

// As the kernel does for an instruction: blocking or ignoring the signal only makes it fatal.
void forklift_signal(long number, long code) {
  struct sigaction action;
  sigset_t mask;
  sigaction(number, 0, &action);
  sigprocmask(SIG_BLOCK, 0, &mask);
  if (action.sa_handler == SIG_IGN || sigismember(&mask, number)) {
    signal(number, SIG_DFL);
    sigdelset(&mask, number);
    sigprocmask(SIG_SETMASK, &mask, 0);
  }
  sent.number = number, sent.code = code, sent.address = __builtin_return_address(0);
  raise(number);
}

// A handler returns to the instruction, which faults again.
_Noreturn void forklift_fault(long number, long code) {
  for (;;) forklift_signal(number, code);
}

static int is_function(void *handler) { return handler != SIG_DFL && handler != SIG_IGN && handler != SIG_ERR; }
static void *handler_of(int number) { return number > 0 && number < NSIG ? handlers[number] : 0; }

// A module with labels that could be taken for functions has one of its own.
void forklift_require_function(uintptr_t callback) {}

// The program may call a handler that another library installed.
static void *as_shown(void *native, void *own) {
  if (native == on_signal) return own;
  if (is_function(native)) forklift_crosses_typed((uintptr_t)native);
  return native;
}

static void *entered(int number, void *handler, int flags) {
  if (!is_function(handler) || number <= 0 || number >= NSIG) return handler;
  forklift_require_function((uintptr_t)handler);
  handlers[number] = handler, wants_context[number] = (flags & SA_SIGINFO) != 0;
  return on_signal;
}

static void *install(sighandler_t (*how)(int, sighandler_t), int number, void *handler) {
  void *previous = handler_of(number);
  return as_shown(how(number, entered(number, handler, 0)), previous);
}

void *LIBC(signal)(int number, void *handler) { return install(signal, number, handler); }
void *LIBC(ssignal)(int number, void *handler) { return install(signal, number, handler); }
void *LIBC(sysv_signal)(int number, void *handler) { return install(sysv_signal, number, handler); }
void *LIBC(__sysv_signal)(int number, void *handler) { return install(sysv_signal, number, handler); }

int LIBC(sigaction)(int number, const void *action, void *old_action) {
  struct sigaction converted, *old = old_action;
  void *previous = handler_of(number);
  if (action) {
    converted = *(const struct sigaction *)action;
    converted.sa_handler = entered(number, converted.sa_handler, converted.sa_flags);
  }
  int status = sigaction(number, action ? &converted : 0, old);
  if (status == 0 && old) old->sa_handler = as_shown(old->sa_handler, previous);
  return status;
}

enum { LEAST_SIGNAL_STACK = 2048, HANDLING_BYTES = 1536, ROOMIER_BYTES = 256 << 10, PAGE_BYTES = 64 << 10 };

static pthread_key_t roomier_key;
static void free_roomier(void *guard) { sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, 0), munmap(guard, PAGE_BYTES + ROOMIER_BYTES); }
static void make_roomier_key(void) { pthread_key_create(&roomier_key, free_roomier); }

static int make_roomier(void) {
  static pthread_once_t has_key = PTHREAD_ONCE_INIT;
  char *guard = mmap(0, PAGE_BYTES + ROOMIER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (guard == MAP_FAILED) return -1;
  mprotect(guard, PAGE_BYTES, PROT_NONE);
  pthread_once(&has_key, make_roomier_key);
  pthread_setspecific(roomier_key, guard);
  roomier_stack = (stack_t){.ss_sp = guard + PAGE_BYTES, .ss_size = ROOMIER_BYTES};
  return 0;
}

// A stack that was enough on the source may not hold the target's state, the source's context and a handler.
int LIBC(sigaltstack)(const stack_t *stack, stack_t *old) {
  size_t needed = sysconf(_SC_MINSIGSTKSZ) + forklift_source.context_size + HANDLING_BYTES;
  stack_t given = stack ? *stack : (stack_t){0}, native = given;
  int is_cramped = !(given.ss_flags & SS_DISABLE) && given.ss_size >= LEAST_SIGNAL_STACK && given.ss_size < needed;
  if (is_cramped) {
    if (!roomier_stack.ss_sp && make_roomier()) return -1;
    native.ss_sp = roomier_stack.ss_sp, native.ss_size = roomier_stack.ss_size;
  }
  if (sigaltstack(stack ? &native : 0, old)) return -1;
  if (old) hide_roomier(old);
  if (is_cramped) given_stack = given;
  return 0;
}
