// Thread-local data, atomics of each width, thread objects, and waits on a flag.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { N_THREADS = 3, N_TURNS = 5000 };

__thread long visible = 100;
static __thread short history[4], first, second = 2;
static struct { pthread_mutex_t lock; int turn; pthread_cond_t changed; } line = {.turn = 1};
static struct { pthread_attr_t options; int after; } kept = {.after = 5};
static atomic_uchar small;
static atomic_ushort halves;
static atomic_uint bits;
static atomic_ulong product = 1;
static atomic_flag busy = ATOMIC_FLAG_INIT;
static long guarded;

__attribute__((noinline)) static int fill(int size, char with) {
  char row[size];
  memset(row, with, size);
  usleep(2000);
  return row[0] + row[size - 1];
}

static void *work(void *argument) {
  long own = (long)argument;
  for (int i = 0; i < N_TURNS; i++) {
    visible += own, history[i & 3] += second, first++;
    small += own, halves -= 3, atomic_fetch_xor(&bits, 1u << own), atomic_fetch_or(&bits, 256u << own);
    for (unsigned long seen = product; !atomic_compare_exchange_weak(&product, &seen, seen * 3);) {}
    while (atomic_flag_test_and_set(&busy)) sched_yield();
    guarded++;
    atomic_flag_clear(&busy);
  }
  atomic_thread_fence(memory_order_seq_cst);
  int sum = fill(40 * own, own);
  pthread_mutex_lock(&line.lock);
  while (line.turn != own) pthread_cond_wait(&line.changed, &line.lock);
  printf("%ld %d %d %d\n", visible, history[own], first, sum);
  line.turn++;
  pthread_cond_broadcast(&line.changed);
  pthread_mutex_unlock(&line.lock);
  return 0;
}

static void *release(void *flag) { return usleep(10000), *(volatile int *)flag = 7, flag; }

int main(void) {
  pthread_t threads[N_THREADS];
  pthread_mutex_init(&line.lock, 0);
  pthread_attr_init(&kept.options);
  pthread_attr_setstacksize(&kept.options, 1 << 18);
  for (long i = 0; i < N_THREADS; i++) pthread_create(&threads[i], &kept.options, work, (void *)(i + 1));
  for (int i = 0; i < N_THREADS; i++) pthread_join(threads[i], 0);
  printf("%ld %d %d %x %lx %ld %d\n", visible, small, atomic_exchange(&halves, 0), bits, product, guarded, kept.after);
  volatile int local = 0;
  pthread_create(threads, 0, release, (void *)&local);
  while (!local) {}
  printf("%d\n", local);
}
