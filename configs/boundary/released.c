// What only modules of earlier formats call.
#include "boundary.h"
#include <pthread.h>
#include <unistd.h>

// It returns once, so the child needs memory of its own.
int LIBC(vfork)(void) { return fork(); }

// Their threads are created with the size that is set here.
int LIBC(pthread_attr_setstacksize)(pthread_attr_t *options, size_t size) {
  enum { LEAST = 1 << 20 };
  return pthread_attr_setstacksize(options, size >= 16384 && size < LEAST ? LEAST : size);
}

// Their frames of no fixed size lie on a second stack. Pages that are never touched cost nothing.
enum { STACK_BYTES = 64 << 20, GUARD_BYTES = 1 << 20 };

static __thread char *stack_top;
static pthread_key_t stack_key;
static pthread_once_t has_stack_key = PTHREAD_ONCE_INIT;

static void free_stack(void *bottom) { munmap(bottom, STACK_BYTES), stack_top = 0; }
static void make_stack_key(void) { pthread_key_create(&stack_key, free_stack); }

__attribute__((noinline, cold)) static void make_stack(void) {
  char *bottom = mmap(0, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (bottom == MAP_FAILED || mprotect(bottom, GUARD_BYTES, PROT_NONE)) perror("forklift: cannot make a stack"), abort();
  pthread_once(&has_stack_key, make_stack_key);
  pthread_setspecific(stack_key, bottom);
  stack_top = bottom + STACK_BYTES;
}

// Where this thread keeps the lowest address in use.
char **forklift_stack_top(void) {
  if (!stack_top) make_stack();
  return &stack_top;
}

// Their calls pass the format as it is, so it must not need adapting.
static void *with_own_format(uint64_t *storage, const char *format, int64_t style, void *arguments) {
  void *list = forklift_begin_call(storage, format, style, arguments);
  if (storage[0] != (uintptr_t)format) forklift_stop("a long double in a format");
  return list;
}

uint64_t forklift_list_words(const char *format) { return forklift_call_words(format, 0); }
void *forklift_list_of_arguments(uint64_t *storage, const char *format, int64_t scans, void *rest) { return with_own_format(storage, format, scans, rest); }
void *forklift_list_of_list(uint64_t *storage, const char *format, int64_t scans, void *list) {
  return with_own_format(storage, format, scans | FORKLIFT_LISTED, list);
}
