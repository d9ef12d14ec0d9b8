// Two threads pass values of each size back and forth, at each distance from an aligned address.
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

typedef int lanes __attribute__((vector_size(16)));
struct __attribute__((packed)) parcel { char byte; short half; int word; long whole; float single; double twice; lanes four; void *next; };

enum { N_SHIFTS = 16 };
static _Alignas(64) char room[sizeof(struct parcel) + N_SHIFTS];
static volatile int turn;

__attribute__((noipa)) static void change(struct parcel *at, int by) {
  at->byte += by, at->half += at->byte, at->word += at->half, at->whole += at->word;
  at->single = at->word, at->twice = at->single / 4, at->four += by, at->next = (char *)at->next + by;
}

static void *take_turns(void *first) {
  for (int mine = (long)first; mine < 2 * N_SHIFTS; turn = mine + 1, mine += 2) {
    while (turn != mine) sched_yield();
    struct parcel *at = (struct parcel *)(room + mine / 2);
    change(at, mine);
    printf("%ld %g %d %p\n", at->whole, at->twice, at->four[3], at->next);
  }
  return 0;
}

int main(void) {
  pthread_t other;
  pthread_create(&other, 0, take_turns, (void *)1);
  take_turns(0);
  return pthread_join(other, 0);
}
