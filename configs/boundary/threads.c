// Thread objects, and the stack for frames whose size is not fixed.
#include "boundary.h"
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

// The library uses only the first `used` bytes of these on every ISA, but clears the padding too.
#define INITIALISER(name, type, used, parameters, ...) \
  int LIBC(name) parameters { \
    type padded; \
    int status = name(__VA_ARGS__); \
    if (status == 0) memcpy(object, &padded, used); \
    return status; \
  }

INITIALISER(pthread_mutex_init, pthread_mutex_t, 40, (void *object, const pthread_mutexattr_t *options), &padded, options)
INITIALISER(mtx_init, mtx_t, 40, (void *object, int kind), &padded, kind)
INITIALISER(pthread_mutexattr_init, pthread_mutexattr_t, 4, (void *object), &padded)
INITIALISER(pthread_condattr_init, pthread_condattr_t, 4, (void *object), &padded)
INITIALISER(pthread_barrierattr_init, pthread_barrierattr_t, 4, (void *object), &padded)
INITIALISER(pthread_attr_init, pthread_attr_t, 56, (void *object), &padded)
INITIALISER(pthread_getattr_np, pthread_attr_t, 56, (pthread_t thread, void *object), thread, &padded)

// The least size differs between ISAs, and lifted frames are larger than the source's.
int LIBC(pthread_attr_setstacksize)(pthread_attr_t *options, size_t size) {
  enum { LEAST = 1 << 20 };
  return pthread_attr_setstacksize(options, size >= 16384 && size < LEAST ? LEAST : size);
}

void *LIBC(sem_open)(const char *name, int flags, unsigned mode, unsigned value) { return sem_open(name, flags, mode, value); }

// Lifted code has already turned the argument into the variable's address.
void *LIBC(__tls_get_addr)(void *address) { return address; }

// Eight times Linux's usual limit; pages that are never touched cost nothing.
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
