// Thread objects, stack sizes and clean-up handlers.
#include "boundary.h"
#include <pthread.h>
#include <threads.h>

enum { ATTRIBUTE_BYTES = 56 };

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
INITIALISER(pthread_attr_init, pthread_attr_t, ATTRIBUTE_BYTES, (void *object), &padded)
INITIALISER(pthread_getattr_np, pthread_attr_t, ATTRIBUTE_BYTES, (pthread_t thread, void *object), thread, &padded)

enum { LEAST_STACK = 16 << 10, LEAST_STACK_EVERYWHERE = 128 << 10 };

// The target's library may refuse a size that the source's takes, so the size is written past it, into the fifth word.
static int with_stack_size(int status, pthread_attr_t *options, size_t size) {
  if (status == 0) ((size_t *)options)[4] = size;
  return status;
}

static size_t acceptable(size_t size) { return size < LEAST_STACK || size > LEAST_STACK_EVERYWHERE ? size : LEAST_STACK_EVERYWHERE; }

int REVISED(pthread_attr_setstacksize)(pthread_attr_t *options, size_t size) {
  return with_stack_size(pthread_attr_setstacksize(options, acceptable(size)), options, size);
}

int LIBC(pthread_attr_setstack)(pthread_attr_t *options, void *bottom, size_t size) {
  return with_stack_size(pthread_attr_setstack(options, (char *)bottom + size - acceptable(size), acceptable(size)), options, size);
}

// A thread starts with the floating-point environment of its creator.
struct inheritance { struct environment environment; void *(*start)(void *), *argument; };

static void *start_inheriting(void *given) {
  struct inheritance own = *(struct inheritance *)given;
  free(given), environment = own.environment;
  return own.start(own.argument);
}

// The target's library may need more than a size that it would have refused. A stack of the program's own stays as it is.
int LIBC(pthread_create)(pthread_t *thread, const pthread_attr_t *options, void *(*start)(void *), void *argument) {
  pthread_attr_t roomier = {0};
  if (options) {
    void *bottom;
    size_t size;
    pthread_attr_getstack(memcpy(&roomier, options, ATTRIBUTE_BYTES), &bottom, &size);
    int is_own_stack = (uintptr_t)bottom + size != 0;
    if (size && !is_own_stack) pthread_attr_setstacksize(&roomier, acceptable(size));
  }
  note_threads();
  if (!memcmp(&environment, &(struct environment){0}, sizeof environment)) return pthread_create(thread, options ? &roomier : 0, start, argument);
  struct inheritance *given = allocated(sizeof *given);
  *given = (struct inheritance){environment, start, argument};
  int status = pthread_create(thread, options ? &roomier : 0, start_inheriting, given);
  if (status) free(given);
  return status;
}

// pthread_cleanup_push has filled its buffer with setjmp, and the library jumps to the landing's.
#define CLEAN_UP(name) void LIBC(name)(void *buffer) { name((void *)landing_of(buffer)->target); }
CLEAN_UP(__pthread_register_cancel) CLEAN_UP(__pthread_unregister_cancel)
CLEAN_UP(__pthread_register_cancel_defer) CLEAN_UP(__pthread_unregister_cancel_restore)
_Noreturn CLEAN_UP(__pthread_unwind_next)

// Lifted code has already turned the argument into the variable's address.
void *LIBC(__tls_get_addr)(void *address) { return address; }
