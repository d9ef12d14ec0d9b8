// Small functions, of the kind that `lift --unit function` can rewrite.
struct crate { long weight; int shelf, flags; };

void set_flags(struct crate *crate, int flags) { crate->flags = flags; }
long heavier(long a, long b) { return a > b ? a : b; }

int total(const int *weights, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += weights[i];
    return sum;
}
