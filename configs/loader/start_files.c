// What a linked file calls because its linker put it there, and what it asks of the machine.
#include "loader.h"
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <threads.h>

int __cxa_atexit(void (*)(void *), void *, void *), __cxa_at_quick_exit(void (*)(void *), void *);
int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);
int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);
void __cxa_finalize(void *);

int LINKED(__cxa_atexit)(void (*handler)(void *), void *argument, void *file) { return __cxa_atexit(handler, argument, file); }
int LINKED(__cxa_at_quick_exit)(void (*handler)(void *), void *file) { return __cxa_at_quick_exit(handler, file); }
void LINKED(__cxa_finalize)(void *file) { __cxa_finalize(file); }

// A file with such a destructor stays loaded until the thread ends, and here for good.
int LINKED(__cxa_thread_atexit_impl)(void (*destructor)(void *), void *object, void *place) {
  struct forklift_file *file = file_around((uintptr_t)place);
  if (file) file->state.is_pinned = 1;
  return __cxa_thread_atexit_impl(destructor, object, (void *)destructor);
}

static __thread char is_cancelled_anywhere;

int LINKED(pthread_setcanceltype)(int type, int *old) {
  return is_cancelled_anywhere = type == PTHREAD_CANCEL_ASYNCHRONOUS, pthread_setcanceltype(type, old);
}

// See unwinding.c.
int forklift_is_in_handler(void) { return is_in_handler; }
int forklift_is_cancelled_anywhere(void) { return is_cancelled_anywhere; }

int LINKED(__register_atfork)(void (*before)(void), void (*in_parent)(void), void (*in_child)(void), void *file) {
  return __register_atfork(before, in_parent, in_child, file);
}

// Rust asks for this by name, since glibc does not promise to have it.
size_t LINKED(__pthread_get_minstack)(const void *options) {
  size_t (*native)(const void *) = dlsym(RTLD_DEFAULT, "__pthread_get_minstack");
  return native ? native(options) : LEAST_STACK_EVERYWHERE;
}

int LINKED(thrd_create)(thrd_t *thread, thrd_start_t start, void *argument) { return note_threads(), thrd_create(thread, start, argument); }

unsigned long LINKED(getauxval)(unsigned long kind) { return LIBC(getauxval)(kind); }
unsigned long LINKED(__getauxval)(unsigned long kind) { return LIBC(getauxval)(kind); }

// A kernel that cannot be asked leaves the program to what AT_HWCAP says.
int LINKED(__riscv_hwprobe)(void *pairs, size_t n_pairs, size_t n_cpus, void *cpus, unsigned flags) { return ENOSYS; }
