// Uses each way in which ordinary C names an address.
extern int far(int), far_word;
static char byte;
static short half;
static int word;
static long doubleword;
static double real;
static __thread int own;
int (*table[])(int) = {far};

__attribute__((noinline)) static int near(int n) { return n + ++byte + ++half + ++word + ++doubleword + (real += 1.5); }

void *sample(int n) {
  switch (n) {
    case 0: far(near(far_word)); break;
    case 1: return near;
    case 2: return far;
    case 3: return "text";
    case 4: return &own;
    case 5: table[0](++own); break;
    case 6: return &word;
    case 7: near(n); break;
  }
  return 0;
}
