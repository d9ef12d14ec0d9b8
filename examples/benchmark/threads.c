// Threads that each pack and unpack a piece of one text with zlib, and count its words in a table that they share.
#include <pthread.h>
#include <stdio.h>
#include "prose.h"
#include "zlib.h"

enum { N_THREADS = 2, SIZE = 1 << 15, N_BUCKETS = 1 << 10 };
static struct piece { Bytef plain[SIZE], small[SIZE]; } pieces[N_THREADS];
static long buckets[N_BUCKETS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *given) {
  struct piece *own = given;
  uLongf n_small = SIZE, n_plain = SIZE;
  if (compress(own->small, &n_small, own->plain, SIZE) || uncompress(own->plain, &n_plain, own->small, n_small)) return own;
  unsigned hash = 0;
  for (size_t at = 0; at < SIZE; at++) {
    hash = 31 * hash + own->plain[at];
    if (own->plain[at] > ' ') continue;
    pthread_mutex_lock(&lock), buckets[hash % N_BUCKETS]++, pthread_mutex_unlock(&lock);
    hash = 0;
  }
  return 0;
}

int main(void) {
  pthread_t threads[N_THREADS];
  for (int i = 0; i < N_THREADS; i++) write_prose((char *)pieces[i].plain, SIZE), pthread_create(&threads[i], 0, work, &pieces[i]);
  for (int i = 0; i < N_THREADS; i++) {
    void *failed;
    if (pthread_join(threads[i], &failed) || failed) return 1;
  }
  printf("%lx\n", crc32(0, (Bytef *)buckets, sizeof buckets));
}
