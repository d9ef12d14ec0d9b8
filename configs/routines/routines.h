// The operations of the effect language that LLVM has no instruction for on every target. forklift links these files
// to evaluate effects, and `recompile` compiles them into ports. So the check tests the very code that a port runs.
//
// Each routine takes its arguments in an array, and leaves the result in the first place. None uses the C library.
// Their prototypes, and the numbers here, are part of the lifted format.
#include <stdint.h>

typedef unsigned __int128 wide;

// The modes under which a float is computed: a direction in the lowest three bits, and any of the others.
enum { TO_NEAREST, DOWNWARD, UPWARD, TO_ZERO, TIES_AWAY, TO_ODD, DIRECTION = 7 };
enum {
  FLUSH_INPUTS = 1 << 3, FLUSH_OUTPUTS = 1 << 4, AS_SINGLE = 1 << 5, AS_DOUBLE = 1 << 6,
  // These tell how one instruction goes about it.
  TINY_BEFORE_ROUNDING = 1 << 8, INTEGRAL_IS_INEXACT = 1 << 9, COMPARES_QUIETLY = 1 << 10, COMPARES_LOUDLY = 1 << 11,
  NOTES_DENORMALS = 1 << 12,
};

enum { INVALID = 1, DENORMAL = 2, BY_ZERO = 4, OVERFLOWED = 8, UNDERFLOWED = 16, INEXACT = 32, ALL_FLAGS = 63 };

enum {
  ADD, SUBTRACT, MULTIPLY, DIVIDE, SQUARE_ROOT, MULTIPLY_ADD, CONVERT, FROM_SIGNED, FROM_UNSIGNED, TO_SIGNED, TO_UNSIGNED,
  TO_INTEGRAL, COMPARE, MINIMUM, MAXIMUM, MINIMUM_NUMBER, MAXIMUM_NUMBER, RECIPROCAL_ESTIMATE, ROOT_ESTIMATE, FLUSH,
};

// `from` and `to` are the widths of the arguments and the result. Returns the flags that it raises.
long forklift_float(wide *values, long operation, long from, long to, long modes);
