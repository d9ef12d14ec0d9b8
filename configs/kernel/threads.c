// `clone`. A thread needs the target's thread-local data, so the target's library starts it. It then moves to the stack
// that the program gave, and moves back to end.
#include "kernel.h"
#include <ucontext.h>

enum {
  AS_THREAD = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD,
  AS_VFORK = CLONE_VM | CLONE_VFORK | SIGCHLD,
  // The port sees to these itself.
  SETTINGS = CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID,
  SPAWNING_STACK_BYTES = 8 << 20,
};

__thread uintptr_t forklift_own_thread_pointer, forklift_own_global_pointer;

struct child {
  thread_start *start;
  uint64_t registers[MOST_REGISTERS], mask;
  long flags;
  char *top;
  int *parents_word, *word;
  uintptr_t thread_pointer, global_pointer;
  struct environment environment;
  // A thread's id, for its parent to wait for.
  int id;
};

// `ending` is null but in a thread that `clone` has started.
static __thread struct { const struct child *child; jmp_buf *ending; int *cleared, status; char *stack; size_t stack_bytes; } own;
static __thread struct { int is_waiting; long result; } vforked;

static uint64_t with_mask(uint64_t mask) { return syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &mask, sizeof mask), mask; }

static long set_tid_address(int *word) { return own.cleared = word, own.ending ? gettid() : NATIVE_CALL(set_tid_address, word); }

static void settle(const struct child *child) {
  forklift_own_thread_pointer = child->thread_pointer, forklift_own_global_pointer = child->global_pointer;
  if (child->flags & CLONE_CHILD_SETTID) *child->word = gettid();
  set_tid_address(child->flags & CLONE_CHILD_CLEARTID ? child->word : 0);
}

static void run_child(void) { with_mask(own.child->mask), own.child->start(own.child->registers, own.child->top); }

// Only the top of that stack is known, and only the top matters.
static void move_to_own_stack(void) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = own.child->top - LEAST_STACK, .ss_size = LEAST_STACK}, context.uc_link = 0;
  makecontext(&context, run_child, 0);
  setcontext(&context);
}

// The kernel walks the list of robust locks once the thread has gone, so it must be the one to say that the list's
// memory is free. The target's library then never frees its own stack.
static void leave_held_locks_to_kernel(void) {
  struct robust_list_head *head;
  size_t bytes;
  if (syscall(SYS_get_robust_list, 0, &head, &bytes) || !head) return;
  if (head->list.next != &head->list) syscall(SYS_set_tid_address, own.cleared), syscall(SYS_exit, own.status);
  syscall(SYS_set_robust_list, 0, bytes);
}

static void *run_thread(void *given) {
  struct child *parents = given, child = *parents;
  jmp_buf ending;
  own.child = &child, own.ending = &ending, environment = child.environment;
  settle(&child);
  if (child.flags & CLONE_PARENT_SETTID) *child.parents_word = gettid();
  __atomic_store_n(&parents->id, gettid(), __ATOMIC_RELEASE), syscall(SYS_futex, &parents->id, FUTEX_WAKE_PRIVATE, 1);
  if (!_setjmp(ending)) move_to_own_stack();
  leave_held_locks_to_kernel();
  if (own.stack) munmap(own.stack, own.stack_bytes);
  // The kernel puts up with a word that is no longer there.
  if (own.cleared && is_readable((uintptr_t)own.cleared & -8)) __atomic_store_n(own.cleared, 0, __ATOMIC_SEQ_CST);
  if (own.cleared) syscall(SYS_futex, own.cleared, FUTEX_WAKE, 1);
  // That of the last thread is the program's.
  if (own.status) syscall(SYS_exit, own.status);
  return 0;
}

static long start_thread(void *given) {
  struct child *child = given;
  pthread_attr_t options;
  pthread_t thread;
  pthread_attr_init(&options), pthread_attr_setdetachstate(&options, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&options, 2 * LEAST_STACK_EVERYWHERE);
  int status = pthread_create(&thread, &options, run_thread, child);
  while (!status && !__atomic_load_n(&child->id, __ATOMIC_ACQUIRE)) syscall(SYS_futex, &child->id, FUTEX_WAIT_PRIVATE, 0, 0);
  return status ? -status : child->id;
}

static long exit_thread(long status) {
  if (!own.ending || borrowing.is_on) return syscall(SYS_exit, status);
  own.status = status, with_mask(-1), _longjmp(*own.ending, 1);
}

// A thread may free its own stack as it ends. Its port still needs that.
static long unmap(char *start, size_t size) {
  if (own.ending && (size_t)((char *)__builtin_frame_address(0) - start) < size) return own.stack = start, own.stack_bytes = size, 0;
  return NATIVE_CALL(munmap, start, size);
}

static int run_process(void *child) { return own.child = child, own.ending = 0, settle(child), run_child(), 0; }

// The stack for a child that only starts a program is often just enough for the source. It borrows this thread's data.
static long start_process(struct child *child) {
  if (!(child->flags & CLONE_VM)) return or_error(clone(run_process, child->top, child->flags & ~SETTINGS, child));
  char *stack = mmap(0, SPAWNING_STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return -ENOMEM;
  mprotect(stack, PAGE_BYTES, PROT_NONE);
  __auto_type before = own;
  uintptr_t thread_pointer = forklift_own_thread_pointer;
  borrow_handlers();
  long id = or_error(clone(run_process, stack + SPAWNING_STACK_BYTES, child->flags & ~SETTINGS, child));
  own = before, forklift_own_thread_pointer = thread_pointer, return_handlers();
  return munmap(stack, SPAWNING_STACK_BYTES), id;
}

// The target's library must know of a fork, if it can make it. Each ISA takes the flags and the stack first.
static long copy_process(const struct child *child) {
  long flags = child->flags & ~SETTINGS, id = flags == SIGCHLD ? or_error(fork()) : NATIVE_CALL(clone, flags, 0, 0, 0, 0);
  if (id == 0) own.ending = 0, settle(child);
  return id;
}

// The child comes first. Its last system call may never have returned.
void forklift_note_vfork(int result) {
  vforked.is_waiting = 1, vforked.result = or_error(result);
  if (result == 0) borrow_handlers();
  else return_handlers(), forklift_calling_at = 0;
}

static long vfork_result(void) {
  if (!vforked.is_waiting) forklift_stop("a vfork that is not called directly");
  return vforked.is_waiting = 0, vforked.result;
}

// x86-64 takes the last two the other way round. With no `start`, the child can only go on where its parent does.
long forklift_clone(thread_start *start, const uint64_t *registers, size_t n_registers, long flags, char *top, int *parents_word, long a, long b) {
  struct child child = {start, .flags = flags &= ~CLONE_DETACHED, top, parents_word, (int *)(SOURCE_IS(EM_X86_64) ? a : b)};
  child.thread_pointer = !(flags & CLONE_SETTLS) ? forklift_own_thread_pointer : SOURCE_IS(EM_X86_64) ? b : a;
  child.global_pointer = forklift_own_global_pointer, child.environment = environment;
  memcpy(child.registers, registers, n_registers * sizeof *registers);
  if (!start && flags == AS_VFORK) return vfork_result();

  int is_thread = (flags & ~(SETTINGS | CLONE_SYSVSEM)) == AS_THREAD, runs_beside = flags & CLONE_VM && !(flags & CLONE_VFORK);
  if ((top ? !start : flags & CLONE_VM) || (runs_beside && !is_thread) || flags & CLONE_PIDFD) forklift_stop("this use of clone");
  child.mask = with_mask(-1);
  long id = is_thread ? keeping_actions(start_thread, &child) : top ? start_process(&child) : copy_process(&child);
  if (id > 0 && !is_thread && flags & CLONE_PARENT_SETTID) *parents_word = id;
  return with_mask(child.mask), id;
}
