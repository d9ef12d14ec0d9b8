// Rounding modes and exception flags, in the program's own arithmetic, in the library's, and in a new thread.
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

static volatile double ten = 10, tiny = DBL_MIN, huge = DBL_MAX, result;
static volatile long double wide_ten = 10, wide_result;
static volatile long odd = (1L << 60) + 1;

static void show_flags(const char *after) {
  int flags[] = {FE_INVALID, FE_DIVBYZERO, FE_OVERFLOW, FE_UNDERFLOW, FE_INEXACT}, raised = fetestexcept(FE_ALL_EXCEPT);
  for (int i = 0; i < 5; i++) putchar(raised & flags[i] ? "izoux"[i] : '-');
  printf(" %s\n", after);
  feclearexcept(FE_ALL_EXCEPT);
}

static void *divide(void *unused) { return wide_result = 1 / wide_ten, result = 1 / ten, unused; }

static void handle(int number) { divide(0); }

int main(void) {
  int directions[] = {FE_UPWARD, FE_TOWARDZERO, FE_DOWNWARD, FE_TONEAREST};
  for (int i = 0; i < 4; i++) {
    pthread_t thread;
    fesetround(directions[i]);
    pthread_create(&thread, 0, divide, 0), pthread_join(thread, 0);
    printf("%a %La %a %a %a %a %g %.0f\n", result, wide_result, (float)(-1 / ten), (double)odd, huge * ten, tiny * tiny, rint(ten / 4), ten / 4);
  }
  signal(SIGUSR1, handle), fesetround(FE_DOWNWARD), raise(SIGUSR1);
  printf("%a %La %a\n", result, wide_result, 1 / ten);
  fesetround(FE_TONEAREST), feclearexcept(FE_ALL_EXCEPT);
  result = ten * ten, show_flags("exact");
  result = 1 / ten, show_flags("inexact");
  result = tiny / ten, show_flags("tiny");
  result = huge * ten, show_flags("huge");
  result = log(ten - 10), show_flags("the library's");
  wide_result = (wide_ten - 10) / (wide_ten - 10), show_flags("wide");

  fenv_t saved;
  feraiseexcept(FE_DIVBYZERO), fesetround(FE_UPWARD), feholdexcept(&saved), fesetround(FE_DOWNWARD);
  result = 1 / ten, feupdateenv(&saved), show_flags("updated");
  printf("%d", fegetround() == FE_UPWARD);
  fesetenv(FE_DFL_ENV);
  printf(" %d\n", fegetround() == FE_TONEAREST);
}
