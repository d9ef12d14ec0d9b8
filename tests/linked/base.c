// What the library needs in its turn. Its function has two versions.
#include <stdio.h>
static int level;
int old_depth(void) { return -1; }
int new_depth(void) { return level; }
__asm__(".symver old_depth, depth@BASE_1\n.symver new_depth, depth@@BASE_2");
__attribute__((constructor)) static void start(void) { level = 3, puts("base starts"); }
__attribute__((destructor)) static void finish(void) { puts("base finishes"); }
