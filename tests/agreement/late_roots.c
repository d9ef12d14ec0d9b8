// A collector that is told where the stack ends finds a root which its function never reads again.
#include <stdio.h>
#include <stdlib.h>
#define APART __attribute__((noinline))
struct heap { long *end; long disguised; };
APART void start(struct heap *heap, long *end) { heap->end = end; }
APART void *make(struct heap *heap) { void *object = malloc(8); heap->disguised = -(long)object; return object; }
APART int is_rooted(struct heap *heap) {
  long here = 0, *volatile word = &here;
  while (word < heap->end && -*word != heap->disguised) word++;
  return word < heap->end;
}
APART int use(struct heap *heap) { void *volatile root = make(heap); return 2 * is_rooted(heap); }
int main(void) {
  long end;
  struct heap *heap = malloc(sizeof *heap);
  start(heap, &end);
  printf("%d\n", use(heap));
}
