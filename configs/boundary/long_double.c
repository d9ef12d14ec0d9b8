// The source's `long double`, of 80 or 128 bits, and its floats of 128 bits.
//
// The library's functions are called at 128 bits, which every target has. A result that has to be exact at 80 is first
// rounded to odd, so that rounding it twice does no harm.
#include "boundary.h"
#include <errno.h>
#include <fenv.h>
#include <locale.h>
#include <wchar.h>

#define LONG struct forklift_long_double
#define QUAD struct forklift_quad
#define IS_EXTENDED (forklift_source.long_double_bits == 80)

// One target's own functions are for 80 bits, and so give that source's very results.
#ifdef __x86_64__
#define LIBRARY(type, name, quad_name, parameters, ...) ({ \
  extern type quad_##name parameters __asm__(#quad_name); \
  IS_EXTENDED ? (type)name(__VA_ARGS__) : quad_##name(__VA_ARGS__); \
})
#else
#define LIBRARY(type, name, quad_name, parameters, ...) name(__VA_ARGS__)
#endif
#define MATH(type, name, parameters, ...) LIBRARY(type, name##l, name##f128, parameters, __VA_ARGS__)

quad forklift_widened(wide bits) {
  wide values[1] = {IS_EXTENDED ? bits << 48 >> 48 : bits};
  if (IS_EXTENDED) forklift_float(values, CONVERT, 80, 128, TO_NEAREST);
  return as_quad(values[0]);
}

static quad widened(LONG x) { return forklift_widened(x.bits); }

static LONG rounded_towards(quad x, int direction) {
  wide values[1] = {bits_of(x)};
  int raised = IS_EXTENDED ? forklift_float(values, CONVERT, 128, 80, direction) : 0;
  environment.units[1].raised |= raised;
  if (raised & OVERFLOWED || (raised & UNDERFLOWED && !(values[0] << 49))) errno = ERANGE;
  return (LONG){values[0]};
}

static LONG narrowed(quad x) { return rounded_towards(x, forklift_read_cell(EXTENDED_MODES) & DIRECTION); }

#define ROUNDED_TO_ODD(value) ({ \
  quad found = value; \
  if (IS_EXTENDED && forklift_target.long_double_bits != 80 && found != 0) { \
    int direction = fegetround(), error = errno; \
    volatile quad below = (fesetround(FE_DOWNWARD), value), above = (fesetround(FE_UPWARD), value); \
    fesetround(direction), errno = error, found = bits_of(below) & 1 ? below : above; \
  } \
  found; \
})

// The x87 may round otherwise than the main unit, which the library goes by.
#define IN_OWN_DIRECTION(value) ({ \
  int direction = fegetround(); \
  if (IS_EXTENDED) fesetround(forklift_target.directions[forklift_read_cell(EXTENDED_MODES) & DIRECTION]); \
  volatile __auto_type found = value; \
  fesetround(direction), found; \
})

// For a function that a user's header declares.
long double forklift_native_long_double(const LONG *x) { return widened(*x); }
LONG *forklift_source_long_double(LONG *to, long double x) { return *to = narrowed(x), to; }

#define UNARY(name) LONG LIBC(name##l)(LONG x) { return narrowed(MATH(quad, name, (quad), widened(x))); }
#define BINARY(name) LONG LIBC(name##l)(LONG x, LONG y) { return narrowed(MATH(quad, name, (quad, quad), widened(x), widened(y))); }
#define INTEGRAL(name) long LIBC(name##l)(LONG x) { return IN_OWN_DIRECTION(MATH(long, name, (quad), widened(x))); }
#define ROUNDING(name) LONG LIBC(name##l)(LONG x) { return narrowed(IN_OWN_DIRECTION(MATH(quad, name, (quad), widened(x)))); }
#define SCALING(name, T) LONG LIBC(name##l)(LONG x, T by) { return narrowed(ROUNDED_TO_ODD(MATH(quad, name, (quad, T), widened(x), by))); }
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(cbrt) UNARY(ceil) UNARY(cos) UNARY(cosh) UNARY(erf)
UNARY(erfc) UNARY(exp) UNARY(exp10) UNARY(exp2) UNARY(expm1) UNARY(fabs) UNARY(floor) UNARY(lgamma) UNARY(log) UNARY(log10) UNARY(log1p)
UNARY(log2) UNARY(logb) ROUNDING(nearbyint) ROUNDING(rint) UNARY(round) UNARY(roundeven) UNARY(sin) UNARY(sinh) UNARY(tan) UNARY(tanh)
UNARY(tgamma) UNARY(trunc) UNARY(j0) UNARY(j1) UNARY(y0) UNARY(y1)
BINARY(atan2) BINARY(copysign) BINARY(fmax) BINARY(fmin) BINARY(fmod) BINARY(hypot) BINARY(pow) BINARY(remainder)
INTEGRAL(lrint) INTEGRAL(llrint) INTEGRAL(lround) INTEGRAL(llround) SCALING(ldexp, int) SCALING(scalbn, int) SCALING(scalbln, long)

LONG LIBC(sqrtl)(LONG x) { return narrowed(ROUNDED_TO_ODD(MATH(quad, sqrt, (quad), widened(x)))); }
LONG LIBC(fdiml)(LONG x, LONG y) { return narrowed(ROUNDED_TO_ODD(MATH(quad, fdim, (quad, quad), widened(x), widened(y)))); }
LONG LIBC(fmal)(LONG x, LONG y, LONG z) { return narrowed(ROUNDED_TO_ODD(MATH(quad, fma, (quad, quad, quad), widened(x), widened(y), widened(z)))); }
LONG LIBC(frexpl)(LONG x, int *exponent) { return narrowed(MATH(quad, frexp, (quad, int *), widened(x), exponent)); }
LONG LIBC(remquol)(LONG x, LONG y, int *low) { return narrowed(MATH(quad, remquo, (quad, quad, int *), widened(x), widened(y), low)); }
LONG LIBC(nanl)(const char *payload) { return narrowed(MATH(quad, nan, (const char *), payload)); }
void LIBC(sincosl)(LONG x, LONG *sine, LONG *cosine) { *sine = LIBC(sinl)(x), *cosine = LIBC(cosl)(x); }

LONG LIBC(modfl)(LONG x, LONG *whole) {
  *whole = LIBC(truncl)(x);
  return LIBC(copysignl)(narrowed(__builtin_isinf(widened(x)) ? 0 : widened(x) - widened(*whole)), x);
}

LONG LIBC(nextafterl)(LONG x, LONG y) {
  uint8_t *raised = &environment.units[1].raised, before = *raised;
  LONG next = rounded_towards(MATH(quad, nextafter, (quad, quad), widened(x), widened(y)), widened(x) < widened(y) ? UPWARD : DOWNWARD);
  if (__builtin_isnormal(widened(next))) *raised = before;
  return next;
}

int LIBC(ilogbl)(LONG x) {
  quad value = widened(x);
  return value == 0 ? forklift_source.exponent_of_zero : value != value ? forklift_source.exponent_of_nan : MATH(int, ilogb, (quad), value);
}

int LIBC(__fpclassifyl)(LONG x) { return __builtin_fpclassify(FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO, widened(x)); }
int LIBC(__signbitl)(LONG x) { return bits_of(widened(x)) >> 127 ? (IS_EXTENDED ? 512 : 1) : 0; }
#define CLASS(name, test) int LIBC(name)(LONG x) { return test(widened(x)); } int LIBC(__##name)(LONG x) { return LIBC(name)(x); }
CLASS(isinfl, __builtin_isinf_sign) CLASS(isnanl, __builtin_isnan) CLASS(finitel, __builtin_isfinite)

// A number that is too small for 80 bits may still be exact in 128.
static LONG parsed(quad x) {
  LONG found = narrowed(x);
  if (IS_EXTENDED && !(found.bits << 49 >> 113) && widened(found) != x) errno = ERANGE;
  return found;
}

LONG LIBC(strtold)(const char *text, char **end) { return parsed(ROUNDED_TO_ODD(LIBRARY(quad, strtold, strtof128, (const char *, char **), text, end))); }
LONG LIBC(wcstold)(const wchar_t *text, wchar_t **end) {
  return parsed(ROUNDED_TO_ODD(LIBRARY(quad, wcstold, wcstof128, (const wchar_t *, wchar_t **), text, end)));
}
LONG LIBC(strtold_l)(const char *text, char **end, locale_t locale) {
  return parsed(ROUNDED_TO_ODD(LIBRARY(quad, strtold_l, strtof128_l, (const char *, char **, locale_t), text, end, locale)));
}

// What compilers call for floats of 128 bits. The target's compiler calls the same.
#define Q(x) as_quad(x.bits)
#define ARITHMETIC(name, operator) QUAD LIBC(__##name##tf3)(QUAD x, QUAD y) { return (QUAD){bits_of(Q(x) operator Q(y))}; }
#define ORDERING(name, if_unordered) long LIBC(__##name##tf2)(QUAD x, QUAD y) { return Q(x) < Q(y) ? -1 : Q(x) > Q(y) ? 1 : Q(x) == Q(y) ? 0 : if_unordered; }
#define CONVERSIONS(T, to_quad, from_quad) QUAD LIBC(to_quad)(T x) { return (QUAD){bits_of(x)}; } T LIBC(from_quad)(QUAD x) { return Q(x); }
#define INTEGERS(T, mode) CONVERSIONS(T, __float##mode##tf, __fixtf##mode) CONVERSIONS(unsigned T, __floatun##mode##tf, __fixunstf##mode)
ARITHMETIC(add, +) ARITHMETIC(sub, -) ARITHMETIC(mul, *) ARITHMETIC(div, /) ORDERING(lt, 2) ORDERING(le, 2) ORDERING(gt, -2) ORDERING(ge, -2)
CONVERSIONS(float, __extendsftf2, __trunctfsf2) CONVERSIONS(double, __extenddftf2, __trunctfdf2)
INTEGERS(int, si) INTEGERS(long, di) INTEGERS(__int128, ti)

long LIBC(__eqtf2)(QUAD x, QUAD y) { return Q(x) != Q(y); }
long LIBC(__netf2)(QUAD x, QUAD y) { return Q(x) != Q(y); }
long LIBC(__unordtf2)(QUAD x, QUAD y) { return __builtin_isunordered(Q(x), Q(y)); }
