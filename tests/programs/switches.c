// Jump tables in a leaf, in a loop, and inside one another.
#include <stdio.h>

__attribute__((weak)) int leaf(int kind, int x) {
    switch (kind) {
        case 0: return x + 3;
        case 1: return x * 5;
        case 2: return x ^ 77;
        case 3: return x << 2;
        case 4: return x - 19;
        case 5: return x / 3;
        case 6: return ~x;
        case 7: return x * x;
        case 8: return x | 64;
        case 9: return x & 21;
        case 10: return -x;
        case 11: return x >> 1;
        default: return 0;
    }
}

#define STEP(n) case n: total = leaf(n, total) % 1000 + n * turn; break;

int main(void) {
    int total = 1;
    for (int turn = 0; turn < 200; turn++) {
        switch (leaf(4, turn + 19) % 14) {
            STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7) STEP(8) STEP(9) STEP(10)
            case 12:
                switch (total & 15) {
                    STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7) STEP(8) STEP(9) STEP(10) STEP(11) STEP(12)
                }
                printf("%d\n", total);
        }
    }
    return total & 63;
}
