// What GCC makes of OpenMP.
#include <omp.h>
#include <stdio.h>

int main(void) {
  long squares = 0, order[6], n_done = 0;
  double halves = 0;
#pragma omp parallel for num_threads(3) schedule(dynamic, 7) reduction(+ : squares, halves)
  for (int i = -50; i < 200; i++) squares += i * i, halves += i / 2.;
#pragma omp parallel for num_threads(2) ordered
  for (int i = 0; i < 6; i++)
#pragma omp ordered
    order[n_done++] = i;
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int i = 0; i < 4; i++)
#pragma omp task
#pragma omp critical
    n_done += omp_get_num_threads();
  printf("%ld\n%g\n%ld\n%ld\n", squares, halves, order[4], n_done);
}
