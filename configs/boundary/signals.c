// Signal handlers and long jumps.
#include "boundary.h"
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

// What a call through a pointer passes beyond the target's registers. A handler may interrupt one.
__attribute__((weak)) __thread _Alignas(16) char forklift_registers[2064];

// Lifted functions can be called natively, as long as every argument fills its register.
typedef void lifted_handler(long, siginfo_t *, void *);
static lifted_handler *volatile handlers[NSIG];

// The machine context is the target's, so the handler gets none.
static void on_signal(int number, siginfo_t *info, void *context) {
  char interrupted[sizeof forklift_registers];
  (void)context;
  memcpy(interrupted, forklift_registers, sizeof interrupted);
  handlers[number](number, info, 0);
  memcpy(forklift_registers, interrupted, sizeof interrupted);
}

static int is_function(void *handler) { return handler != SIG_DFL && handler != SIG_IGN && handler != SIG_ERR; }
static void *handler_of(int number) { return number > 0 && number < NSIG ? handlers[number] : 0; }

static void *entered(int number, void *handler) {
  if (!is_function(handler) || number <= 0 || number >= NSIG) return handler;
  handlers[number] = handler;
  return on_signal;
}

static void *install(sighandler_t (*how)(int, sighandler_t), int number, void *handler) {
  void *previous = handler_of(number), *old = how(number, entered(number, handler));
  return old == on_signal ? previous : old;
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
    converted.sa_handler = entered(number, converted.sa_handler);
  }
  int status = sigaction(number, action ? &converted : 0, old);
  if (status == 0 && old && old->sa_sigaction == on_signal) old->sa_handler = previous;
  return status;
}

// It lies in the frame that called setjmp. The source's jmp_buf holds its address, then the source's registers.
struct landing { void *volatile buffer; _Alignas(16) sigjmp_buf target; };
_Static_assert(offsetof(struct landing, target) == 16 && sizeof(struct landing) <= 512, "lifted frames count on this");

_Noreturn void LIBC(siglongjmp)(void *buffer, int value) {
  struct landing *landing = *(struct landing **)buffer;
  landing->buffer = buffer;
  siglongjmp(landing->target, value);
}

_Noreturn void LIBC(longjmp)(void *buffer, int value) { LIBC(siglongjmp)(buffer, value); }
_Noreturn void LIBC(_longjmp)(void *buffer, int value) { LIBC(siglongjmp)(buffer, value); }
_Noreturn void LIBC(__longjmp_chk)(void *buffer, int value) { LIBC(siglongjmp)(buffer, value); }

// The child may do no more than exec or exit, so a copy of memory serves.
int LIBC(vfork)(void) { return fork(); }
