// Exceptions with only the core of the C++ library, so that a static copy of that stays small.
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <pthread.h>
#include <typeinfo>
#include <unistd.h>
#define APART __attribute__((noinline))

struct Noisy {
  const char *name;
  ~Noisy() { printf("%s ends, with %d in flight\n", name, std::uncaught_exceptions()); }
};
struct Root { int code; virtual ~Root() {} };
struct Left : virtual Root {};
struct Right : virtual Root { long padding = 5; };
struct Both : Left, Right { Both(int given) { code = given; } };

volatile int zero;

// Some ISAs push the last of these, and the unwinder pops them.
APART long fail(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
  if (a + j > zero) throw Both(b + c + d + e + f + g + h + i + j);
  return a;
}

APART long descend(int depth, double scale) {
  Noisy level{depth % 2 ? "odd" : "even"};
  return depth ? descend(depth - 1, scale * 2) + scale : fail(1, 2, 3, 4, 5, 6, 7, 8, 9, scale);
}

// Values that change between calls must be those of the call that threw.
APART void keeps_registers(long seed) {
  long sum = seed, product = 1;
  double mean = 0.5;
  for (int turn = 0; turn < 4; turn++) try {
    sum += fail(-9, 0, 0, 0, 0, 0, 0, 0, 0, turn * 5), product *= 3, mean += sum;
    sum += fail(-9, 0, 0, 0, 0, 0, 0, 0, turn, turn * 10), mean /= 4;
  } catch (Right &caught) {
    printf("turn %d: %d %ld, with %ld %ld %.2f\n", turn, caught.code, caught.padding, sum, product, mean);
  }
}

APART int guarded() {
  static int value = zero++ == 0 ? throw 'g' : 17;
  return value;
}

void *cancelled(void *) {
  thread_local Noisy own{"the thread's own"};
  Noisy local{own.name + 4};
  try {
    for (;;) pause();
  } catch (...) {
    puts("cancelled");
    throw;
  }
}

APART void promises_not_to() noexcept { descend(0, 1); }

int main(int count, char **) {
  setvbuf(stdout, 0, _IONBF, 0);
  keeps_registers(count);
  std::exception_ptr kept;
  try {
    try { descend(2, count); } catch (int) { puts("no"); } catch (Left &caught) { caught.code++; throw; }
  } catch (const Root &caught) {
    printf("%s %d %ld\n", typeid(caught).name(), caught.code, dynamic_cast<const Right &>(caught).padding);
    kept = std::current_exception();
  }
  try { std::rethrow_exception(kept); } catch (Both &caught) { printf("again %d\n", caught.code); }

  int numbers[] = {3, 1, 2};
  try {
    qsort(numbers, 3, sizeof(int), [](const void *, const void *) -> int { Noisy inner{"the comparison"}; throw 2.5; });
  } catch (double caught) { printf("through qsort %.1f\n", caught); }

  for (int turn = 0; turn < 2; turn++) try { printf("guarded %d\n", guarded()); } catch (char caught) { printf("%c\n", caught); }
  zero = 0;

  pthread_t thread;
  void *result;
  pthread_create(&thread, 0, cancelled, 0), pthread_cancel(thread), pthread_join(thread, &result);
  printf("joined %d\n", result == PTHREAD_CANCELED);

  // With no handler, no destructor runs.
  std::set_terminate([] { puts("terminated"), _exit(7); });
  Noisy last{"main"};
  if (count == 1) descend(1, 1);
  try { promises_not_to(); } catch (...) { puts("no"); }
}
