// Small functions, of the kind that `lift --unit function` can give types.
struct crate { long weight; int shelf, flags; };

void set_flags(struct crate *crate, int flags) { crate->flags = flags; }
long heavier(long a, long b) { return a > b ? a : b; }
