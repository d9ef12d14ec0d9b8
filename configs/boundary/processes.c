// Calls between processes that are variadic, or whose structs differ.
#include "boundary.h"
#include <mqueue.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <time.h>

void *LIBC(sem_open)(const char *name, int flags, unsigned mode, unsigned value) { return sem_open(name, flags, mode, value); }
int LIBC(mq_open)(const char *name, int flags, unsigned mode, struct mq_attr *options) { return mq_open(name, flags, mode, options); }

// The last argument is a union of an int and pointers, which every ISA passes as a word.
int LIBC(semctl)(int set, int index, int command, void *argument) {
  int fills = command == IPC_STAT || command == SEM_STAT || command == SEM_STAT_ANY;
  if (!argument || !(fills || command == IPC_SET)) return semctl(set, index, command, argument);
  struct semid_ds native = {0};
  const struct forklift_field *here = forklift_target.semaphores, *there = forklift_source.semaphores;
  if (!fills) copy_fields(&native, here, argument, there, COUNT(forklift_target.semaphores));
  int result = semctl(set, index, command, &native);
  if (fills && result >= 0)
    copy_fields(memset(argument, 0, forklift_source.semaphores_size), there, &native, here, COUNT(forklift_target.semaphores));
  return result;
}

// The other requests are about one ISA's state, system calls or memory.
int LIBC(prctl)(int request, unsigned long a, unsigned long b, unsigned long c, unsigned long d) {
  switch (request) {
    case PR_SET_NAME: case PR_GET_NAME: case PR_SET_PDEATHSIG: case PR_GET_PDEATHSIG: case PR_SET_DUMPABLE: case PR_GET_DUMPABLE:
    case PR_SET_KEEPCAPS: case PR_GET_KEEPCAPS: case PR_CAPBSET_READ: case PR_CAPBSET_DROP: case PR_CAP_AMBIENT:
    case PR_SET_SECUREBITS: case PR_GET_SECUREBITS: case PR_SET_TIMERSLACK: case PR_GET_TIMERSLACK: case PR_GET_SECCOMP:
    case PR_SET_CHILD_SUBREAPER: case PR_GET_CHILD_SUBREAPER: case PR_SET_NO_NEW_PRIVS: case PR_GET_NO_NEW_PRIVS:
    case PR_SET_THP_DISABLE: case PR_GET_THP_DISABLE: case PR_SET_PTRACER: case PR_SET_VMA:
      return prctl(request, a, b, c, d);
  }
  forklift_stop("this request to prctl");
}

// An event is alike on every ISA, and its function's one argument fills a register.
static struct sigevent *as_event(struct sigevent *event, struct sigevent *copy) {
  if (!event || event->sigev_notify != SIGEV_THREAD) return event;
  forklift_crosses_typed((uintptr_t)event->sigev_notify_function);
  note_threads();
  *copy = *event, copy->sigev_notify_function = CALLABLE(event->sigev_notify_function);
  return copy;
}

int LIBC(timer_create)(clockid_t clock, void *event, timer_t *timer) { return timer_create(clock, as_event(event, &(struct sigevent){0}), timer); }
int LIBC(mq_notify)(mqd_t queue, void *event) { return mq_notify(queue, as_event(event, &(struct sigevent){0})); }
