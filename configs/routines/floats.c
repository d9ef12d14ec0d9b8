// Floats of 16, 32, 64 and 80 bits in software, in any direction of rounding and with their exception flags.
// Those of 128 bits can be converted.
#include "routines.h"

// A finite one is digits * 2^(exponent - TOP), with bit TOP set. Its lowest bit stands for all that were lost below it.
struct number { enum { ZERO, FINITE, INFINITE, QUIET, SIGNALLING } kind; int is_negative, exponent; wide digits; };
enum { TOP = 126 };

struct work { long modes, flags; int from, has_denormal; };

#define STEP static inline __attribute__((always_inline))
#define BIT(position) ((wide)1 << (position))

STEP int precision_of(int bits) { return bits == 16 ? 11 : bits == 32 ? 24 : bits == 64 ? 53 : bits == 80 ? 64 : 113; }
// Only the format of 80 bits stores its leading digit.
STEP int fraction_bits(int bits) { return precision_of(bits) - (bits != 80); }
STEP int bias_of(int bits) { return (1 << (bits - 2 - fraction_bits(bits))) - 1; }
STEP int is_flushable(int bits) { return bits == 32 || bits == 64; }
STEP int is_nan(struct number x) { return x.kind >= QUIET; }

STEP wide shifted_down(wide digits, int count) {
  return count > TOP + 1 ? digits != 0 : digits >> count | ((digits & (BIT(count) - 1)) != 0);
}

STEP struct number normalised(int is_negative, int exponent, wide digits) {
  if (!digits) return (struct number){ZERO, is_negative, 0, 0};
  int top = digits >> 64 ? 127 - __builtin_clzll(digits >> 64) : 63 - __builtin_clzll(digits);
  return (struct number){FINITE, is_negative, exponent + top - TOP, top > TOP ? shifted_down(digits, 1) : digits << (TOP - top)};
}

STEP struct number usual_nan(const struct work *work) { return (struct number){QUIET, work->from == 80, 0, 0}; }
STEP struct number invalid(struct work *work) { return work->flags |= INVALID, usual_nan(work); }

STEP struct number unpack(struct work *work, wide value) {
  int bits = work->from, width = fraction_bits(bits), precision = precision_of(bits), bias = bias_of(bits);
  int is_negative = value >> (bits - 1) & 1, biased = value >> width & (2 * bias + 1);
  wide digits = (value & (BIT(width) - 1)) | (wide)(biased && bits != 80) << width, payload = digits & (BIT(precision - 1) - 1);
  if (biased && digits == payload) return (struct number){SIGNALLING, 1, 0, 0};
  if (biased == 2 * bias + 1)
    return (struct number){!payload ? INFINITE : payload >> (precision - 2) ? QUIET : SIGNALLING, is_negative, 0, payload << (TOP + 1 - precision)};
  if (!biased && digits) {
    int is_flushed = work->modes & FLUSH_INPUTS && is_flushable(bits);
    if (is_flushed) digits = 0;
    // One kind of machine tells of the denormals that it flushes, and the other of those that it does not.
    if (work->modes & TINY_BEFORE_ROUNDING) work->flags |= is_flushed ? DENORMAL : 0;
    else work->has_denormal |= !is_flushed;
  }
  return normalised(is_negative, (biased ? biased : 1) - bias, digits << (TOP + 1 - precision));
}

// What is left of `x` without its lowest `count` digits, which must be two or more.
STEP wide rounded(struct number x, int count, int direction, int *is_inexact) {
  wide quarters = shifted_down(x.digits, count - 2), kept = quarters >> 2;
  int rest = quarters & 3;
  *is_inexact = rest != 0;
  switch (direction) {
    case TO_NEAREST: return kept + (rest + (int)(kept & 1) > 2);
    case TIES_AWAY: return kept + (rest >= 2);
    case TO_ODD: return kept | (rest != 0);
    default: return kept + (rest && direction == (x.is_negative ? DOWNWARD : UPWARD));
  }
}

STEP int overflows_to_infinity(struct number x, int direction) {
  return direction == TO_NEAREST || direction == TIES_AWAY || direction == (x.is_negative ? DOWNWARD : UPWARD);
}

STEP wide assembled(int bits, int is_negative, int biased, wide digits) {
  return (wide)is_negative << (bits - 1) | (wide)biased << fraction_bits(bits) | (digits & (BIT(fraction_bits(bits)) - 1));
}

STEP wide pack(struct work *work, struct number x, int bits, int precision) {
  int full = precision_of(bits), bias = bias_of(bits), least = 1 - bias, direction = work->modes & DIRECTION, is_inexact;
  wide infinity = assembled(bits, x.is_negative, 2 * bias + 1, BIT(full - 1));
  if (x.kind == ZERO) return assembled(bits, x.is_negative, 0, 0);
  if (x.kind == INFINITE) return infinity;
  if (is_nan(x)) return infinity | BIT(full - 2) | x.digits >> (TOP + 1 - full);

  int is_early = work->modes & TINY_BEFORE_ROUNDING, count = TOP + 1 - precision;
  int is_tiny = x.exponent < least && (is_early || x.exponent < least - 1 || !(rounded(x, count, direction, &is_inexact) >> precision));
  if (is_tiny && work->modes & FLUSH_OUTPUTS && is_flushable(bits))
    return work->flags |= UNDERFLOWED | (is_early ? 0 : INEXACT), assembled(bits, x.is_negative, 0, 0);
  int exponent = x.exponent < least ? least : x.exponent;
  wide kept = rounded(x, count + exponent - x.exponent, direction, &is_inexact);
  if (is_inexact) work->flags |= INEXACT | (is_tiny ? UNDERFLOWED : 0);
  if (kept >> precision) kept >>= 1, exponent++;
  if (exponent <= bias) return assembled(bits, x.is_negative, kept >> (precision - 1) ? exponent + bias : 0, kept << (full - precision));
  work->flags |= OVERFLOWED | INEXACT;
  return overflows_to_infinity(x, direction) ? infinity : assembled(bits, x.is_negative, 2 * bias, (BIT(precision) - 1) << (full - precision));
}

STEP int is_smaller(struct number a, struct number b) {
  return a.kind != b.kind ? a.kind < b.kind : a.exponent != b.exponent ? a.exponent < b.exponent : a.digits < b.digits;
}

// It puts -0 before +0.
STEP int is_before(struct number a, struct number b) {
  return a.is_negative != b.is_negative ? a.is_negative : a.is_negative ? is_smaller(b, a) : is_smaller(a, b);
}

STEP struct number sum(struct work *work, struct number a, struct number b) {
  struct number large = is_smaller(a, b) ? b : a, small = is_smaller(a, b) ? a : b;
  int cancels = a.is_negative != b.is_negative;
  if (large.kind == INFINITE) return small.kind == INFINITE && cancels ? invalid(work) : large;
  wide lesser = small.kind == ZERO ? 0 : shifted_down(small.digits, large.exponent - small.exponent);
  wide digits = cancels ? large.digits - lesser : large.digits + lesser;
  return normalised(cancels && !digits ? (work->modes & DIRECTION) == DOWNWARD : large.is_negative, large.exponent, digits);
}

// All the digits of a float of up to 80 bits.
STEP uint64_t leading(struct number x) { return x.digits >> (TOP - 63); }

STEP struct number product(struct work *work, struct number a, struct number b) {
  int is_negative = a.is_negative != b.is_negative;
  if (a.kind == INFINITE || b.kind == INFINITE)
    return a.kind == ZERO || b.kind == ZERO ? invalid(work) : (struct number){INFINITE, is_negative, 0, 0};
  return normalised(is_negative, a.exponent + b.exponent, (wide)leading(a) * leading(b));
}

STEP struct number quotient(struct work *work, struct number a, struct number b) {
  int is_negative = a.is_negative != b.is_negative;
  if (a.kind == b.kind && a.kind != FINITE) return invalid(work);
  if (a.kind == FINITE && b.kind == ZERO) work->flags |= BY_ZERO;
  if (a.kind != FINITE || b.kind != FINITE) return (struct number){a.kind > b.kind ? INFINITE : ZERO, is_negative, 0, 0};
  wide dividend = (wide)leading(a) << 64, high = dividend / leading(b), rest = (dividend - high * leading(b)) << 32, low = rest / leading(b);
  return normalised(is_negative, a.exponent - b.exponent + TOP - 96, high << 32 | low | (low * leading(b) != rest));
}

// The first `count` digits of the root of `digits`, which are read in pairs from the top. `rest` is what is left over.
STEP wide root_digits(wide digits, int count, wide *rest) {
  wide root = *rest = 0;
  for (; count > 0; count--, digits <<= 2) {
    wide trial = root << 2 | 1;
    *rest = *rest << 2 | digits >> 126;
    root = root << 1 | (*rest >= trial);
    if (*rest >= trial) *rest -= trial;
  }
  return root;
}

STEP struct number square_root(struct work *work, struct number x) {
  if (x.is_negative && x.kind != ZERO) return invalid(work);
  if (x.kind != FINITE) return x;
  int count = precision_of(work->from) + 3;
  wide rest, root = root_digits(x.digits << (x.exponent & 1), count, &rest);
  return normalised(0, (x.exponent >> 1) + TOP + 1 - count, root | (rest != 0));
}

STEP struct number integral(struct work *work, struct number x, int *is_inexact) {
  *is_inexact = 0;
  if (x.kind != FINITE || x.exponent > 63) return x;
  return normalised(x.is_negative, TOP, rounded(x, TOP - x.exponent, work->modes & DIRECTION, is_inexact));
}

// It saturates, and gives 0 for a NaN.
STEP wide to_integer(struct work *work, struct number x, int bits, int is_signed) {
  int is_inexact;
  if (is_nan(x)) return work->flags |= INVALID, 0;
  x = integral(work, x, &is_inexact);
  wide most = is_signed ? BIT(bits - 1) - !x.is_negative : x.is_negative ? 0 : BIT(bits) - 1;
  wide size = x.kind == INFINITE || x.exponent > 63 ? BIT(64) : x.digits >> (TOP - x.exponent);
  work->flags |= size > most ? INVALID : is_inexact ? INEXACT : 0;
  if (size > most) size = most;
  return (x.is_negative ? -size : size) & (BIT(bits) - 1);
}

// One bit for equal, greater, less or unordered.
STEP wide relation(struct work *work, struct number a, struct number b) {
  int signals = a.kind == SIGNALLING || b.kind == SIGNALLING;
  if (!is_nan(a) && !is_nan(b)) return a.kind == ZERO && b.kind == ZERO ? 1 : is_before(b, a) ? 2 : is_before(a, b) ? 4 : 1;
  if (work->modes & COMPARES_LOUDLY || (work->modes & COMPARES_QUIETLY && signals)) work->flags |= INVALID;
  return 8;
}

// Each takes a fraction in 512ths, and gives its estimate in 256ths.
STEP uint64_t reciprocal_of(uint64_t scaled) { return ((1 << 19) / (2 * scaled + 1) + 1) / 2; }
STEP uint64_t reciprocal_root_of(uint64_t scaled) {
  wide rest, middle = scaled < 256 ? 2 * scaled + 1 : 2 * (scaled | 1);
  return (root_digits((wide)(((1 << 28) - 1) / (uint64_t)middle) << 96, 16, &rest) + 1) / 2;
}

// To eight bits. A denormal result is cut short, and not rounded.
STEP struct number estimate(struct work *work, struct number x, int is_root) {
  if (is_root && x.is_negative && x.kind != ZERO) return invalid(work);
  if (x.kind == ZERO) work->flags |= BY_ZERO;
  if (x.kind != FINITE) return (struct number){x.kind == ZERO ? INFINITE : ZERO, x.is_negative, 0, 0};
  uint64_t scaled = leading(x) >> 55;
  if (is_root) return normalised(0, TOP - 9 - (x.exponent >> 1), reciprocal_root_of(x.exponent & 1 ? scaled : scaled >> 1));
  return normalised(x.is_negative, TOP - 9 - x.exponent, reciprocal_of(scaled));
}

// The same for fractions of 32 bits.
void forklift_urecip_estimate(wide *values, long bits) { values[0] = values[0] >> 31 ? reciprocal_of(values[0] >> 23) << 23 : UINT32_MAX; }
void forklift_ursqrt_estimate(wide *values, long bits) { values[0] = values[0] >> 30 ? reciprocal_root_of(values[0] >> 23) << 23 : UINT32_MAX; }

STEP struct number arithmetic(struct work *work, int operation, struct number a, struct number b, struct number c) {
  int passes_nan = operation == MINIMUM_NUMBER || operation == MAXIMUM_NUMBER, is_inexact;
  if (a.kind == SIGNALLING || b.kind == SIGNALLING || c.kind == SIGNALLING) work->flags |= INVALID;
  else if (passes_nan && is_nan(a) != is_nan(b)) return is_nan(a) ? b : a;
  if (is_nan(a) || is_nan(b) || is_nan(c)) return is_nan(a) ? a : is_nan(b) ? b : c;
  switch (operation) {
    case SUBTRACT: b.is_negative ^= 1; // fall through
    case ADD: return sum(work, a, b);
    case MULTIPLY: return product(work, a, b);
    case DIVIDE: return quotient(work, a, b);
    case SQUARE_ROOT: return square_root(work, a);
    case MULTIPLY_ADD: return a = product(work, a, b), is_nan(a) ? a : sum(work, a, c);
    case MINIMUM: case MINIMUM_NUMBER: return is_before(b, a) ? b : a;
    case MAXIMUM: case MAXIMUM_NUMBER: return is_before(a, b) ? b : a;
    case RECIPROCAL_ESTIMATE: case ROOT_ESTIMATE: return estimate(work, a, operation == ROOT_ESTIMATE);
    case TO_INTEGRAL:
      a = integral(work, a, &is_inexact);
      work->flags |= is_inexact && work->modes & INTEGRAL_IS_INEXACT ? INEXACT : 0;
      return a;
    default: return a;
  }
}

STEP long compute(wide *values, int operation, int from, int to, long modes) {
  struct work work = {modes, 0, from, 0};
  int is_binary = operation <= DIVIDE || operation == MULTIPLY_ADD || (operation >= COMPARE && operation <= MAXIMUM_NUMBER);
  struct number a = unpack(&work, values[0]), b = is_binary ? unpack(&work, values[1]) : a;
  struct number c = operation == MULTIPLY_ADD ? unpack(&work, values[2]) : a;
  int has_nan = is_nan(a) || is_nan(b) || is_nan(c), is_shortened = to == 80 && operation <= SQUARE_ROOT;
  if (operation == FLUSH) return values[0] &= a.kind == ZERO ? BIT(from - 1) : ~(wide)0, 0;
  if (operation == COMPARE) values[0] = relation(&work, a, b);
  else if (operation == TO_SIGNED || operation == TO_UNSIGNED) values[0] = to_integer(&work, a, to, operation == TO_SIGNED);
  else {
    struct number result = arithmetic(&work, operation, a, b, c);
    int is_cut = operation == RECIPROCAL_ESTIMATE && result.exponent < 0 && !(modes & FLUSH_OUTPUTS && is_flushable(to));
    struct work cutting = {TO_ZERO, 0, from, 0};
    int precision = is_shortened && modes & AS_SINGLE ? 24 : is_shortened && modes & AS_DOUBLE ? 53 : precision_of(to);
    values[0] = pack(is_cut ? &cutting : &work, result, to, precision);
  }
  int tells = work.has_denormal && modes & NOTES_DENORMALS && !has_nan && !(work.flags & (INVALID | BY_ZERO));
  return work.flags | (tells ? DENORMAL : 0);
}

static long from_integer(wide *values, int is_signed, int from, int to, long modes) {
  struct work work = {modes, 0, to, 0};
  int is_negative = is_signed && values[0] >> (from - 1) & 1;
  values[0] = pack(&work, normalised(is_negative, TOP, is_negative ? BIT(from) - values[0] : values[0]), to, precision_of(to));
  return work.flags;
}

// Arithmetic in the widest format is common enough to have copies of its own.
#define COPY(name, operation) static __attribute__((noinline)) long name(wide *values, long modes) { return compute(values, operation, 80, 80, modes); }
COPY(add_extended, ADD) COPY(subtract_extended, SUBTRACT) COPY(multiply_extended, MULTIPLY)
static __attribute__((noinline)) long compute_any(wide *values, int operation, int from, int to, long modes) {
  return compute(values, operation, from, to, modes);
}

long forklift_float(wide *values, long operation, long from, long to, long modes) {
  if (operation == FROM_SIGNED || operation == FROM_UNSIGNED) return from_integer(values, operation == FROM_SIGNED, from, to, modes);
  if (from != 80 || operation > MULTIPLY) return compute_any(values, operation, from, to, modes);
  return (operation == ADD ? add_extended : operation == SUBTRACT ? subtract_extended : multiply_extended)(values, modes);
}
