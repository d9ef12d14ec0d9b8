#include <stdio.h>

struct pallet { float width, depth; };
float area(struct pallet pallet);
int total_weight(const int *weights, int count);

int main(void) {
  printf("weight %d\n", total_weight((int[]){84, 1000, 675}, 3));
  printf("area %.2f\n", area((struct pallet){1.2f, 0.8f}));
}
