/* Each jump goes by its own table and its own index, however alike the code before two of them is. */
#include <stdio.h>
#include <unistd.h>

__attribute__((noinline)) static int both_loaded_first(unsigned x, unsigned y, int takes_first) {
    static void *const first[] = {&&ten, &&eleven}, *const second[] = {&&sum, &&product};
    void *p = first[x & 1], *q = second[y & 1];
    __asm__ volatile("" : "+r"(p), "+r"(q));
    if (takes_first) goto *p;
    x += 5;
    __asm__ volatile("" : "+r"(x));
    goto *q;
ten: return 10;
eleven: return 11;
sum: return 20 + x;
product: return 21 * x;
}

__attribute__((noinline)) static int bounded_by_another(int y) {
    if ((unsigned)opterr > 1) return 99;
    switch (optind) {
    case 0: return y + 3;
    case 1: return y * 7;
    case 2: return y - 9;
    case 3: return y ^ 5;
    case 4: return y << 2;
    case 5: return y / 3;
    case 6: return y | 64;
    }
    return 0;
}

int main(int argc, char **argv) {
    for (int n = argc - 1; n < 8; n++) {
        optind = n;
        printf("%d %d\n", both_loaded_first(n, n >> 1, n >> 2), bounded_by_another(n + 40));
    }
}
