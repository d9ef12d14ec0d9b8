// The floating-point modes and flags of lifted code, and <fenv.h>.
//
// The main unit's direction and flags are in the target's own registers too, since the library's functions go by those.
// So a flag is raised if it is in either place.
#include "boundary.h"
#include <fenv.h>
#include <time.h>

enum { SATURATED = 1 << 6, USUAL_FLAGS = ALL_FLAGS & ~DENORMAL };

#define MAIN (&environment.units[0])
#define EXTENDED (&environment.units[1])
#define SOURCE_IS(machine) (forklift_source.elf_machine == machine)

static const int named_flags[] = {INVALID, BY_ZERO, OVERFLOWED, UNDERFLOWED, INEXACT};

// Renames each bit of `word` that is in `from`.
static int renamed(int word, const int *from, const int *to) {
  int found = 0;
  for (size_t i = 0; i < COUNT(named_flags); i++) found |= word & from[i] ? to[i] : 0;
  return found;
}

static int flags_of(const struct forklift_facts *side, int word) { return renamed(word, side->exceptions, named_flags); }
static int word_of(const struct forklift_facts *side, int flags) { return renamed(flags, named_flags, side->exceptions); }

static int direction_of(const struct forklift_facts *side, int word) {
  for (int direction = TO_NEAREST; direction <= TO_ZERO; direction++)
    if (side->directions[direction] == word) return direction;
  return -1;
}

// Any code may set the target's direction, as fesetround does for both units.
static int modes_of(const struct unit *unit) {
  if (unit->has_own_direction) return unit->modes;
  return (unit->modes & ~DIRECTION) | direction_of(&forklift_target, fegetround());
}

// Each linked file whose floats do not go by the modes defines this.
extern const char forklift_plain_floats __attribute__((weak));
static _Atomic char has_plain_plug_in, has_had_own_modes;

static void require_followed_modes(void) {
  if (has_had_own_modes && (&forklift_plain_floats || has_plain_plug_in))
    forklift_stop("a floating-point mode that another ported file would not follow");
}

// For a plug-in, whose own mark the program is not linked with.
static void note_plain_floats(void) { has_plain_plug_in = 1, require_followed_modes(); }

static void set_modes(struct unit *unit, int modes) {
#ifdef WITH_LOADER
  if (unit == MAIN && (modes & ~DIRECTION || (modes & DIRECTION) == TIES_AWAY)) has_had_own_modes = 1, require_followed_modes();
#endif
  EXTENDED->modes = modes_of(EXTENDED), unit->modes = modes;
  if (unit == MAIN) MAIN->has_own_direction = (modes & DIRECTION) == TIES_AWAY;
  if (unit == MAIN) fesetround(forklift_target.directions[MAIN->has_own_direction ? TO_NEAREST : modes & DIRECTION]);
  EXTENDED->has_own_direction = (EXTENDED->modes ^ modes_of(MAIN)) & DIRECTION;
}

static int raised_in(const struct unit *unit) {
  return unit->raised | (unit == MAIN ? flags_of(&forklift_target, fetestexcept(FE_ALL_EXCEPT)) : 0);
}

static int test_flags(const struct unit *unit, int wanted) {
  int raised = raised_in(unit);
  if (unit->lost & wanted & ~raised) forklift_stop("reading a flag that an earlier instruction may or may not have raised");
  return raised & wanted;
}

static void set_flags(struct unit *unit, int which, int raised) {
  unit->raised = (unit->raised & ~which) | (raised & which), unit->lost &= ~which;
  if (unit == MAIN) feclearexcept(word_of(&forklift_target, which));
}

uint64_t forklift_read_cell(long cell) {
  struct timespec now;
  switch (cell) {
    case MODES: return modes_of(MAIN);
    case EXTENDED_MODES: return modes_of(EXTENDED);
    case FLAGS: return test_flags(MAIN, ALL_FLAGS);
    // The word that holds these is mostly read for its conditions.
    case EXTENDED_FLAGS: return raised_in(EXTENDED);
    case SATURATION: return test_flags(MAIN, SATURATED);
    case SAVED_FLAGS: return environment.saved_lost = MAIN->lost, raised_in(MAIN) & ALL_FLAGS;
    default: return clock_gettime(CLOCK_MONOTONIC, &now), now.tv_sec * 1000000000ull + now.tv_nsec;
  }
}

void forklift_write_cell(long cell, uint64_t value) {
  switch (cell) {
    case MODES: return set_modes(MAIN, value);
    case EXTENDED_MODES: return set_modes(EXTENDED, value);
    case EXTENDED_FLAGS: return set_flags(EXTENDED, ALL_FLAGS, value);
    case SATURATION: return set_flags(MAIN, SATURATED, value);
    default: set_flags(MAIN, ALL_FLAGS, value), MAIN->lost |= environment.saved_lost, environment.saved_lost = 0;
  }
}

// On x86-64 a signal's handler starts with the usual modes, and elsewhere with those that it interrupts.
void forklift_enter_handler(void) {
  if (!MAIN->modes && !EXTENDED->modes) return;
  int modes = SOURCE_IS(EM_X86_64) ? 0 : MAIN->modes;
  set_modes(MAIN, modes), set_modes(EXTENDED, modes & DIRECTION);
}

// Goes before a call that starts threads out of the boundary's sight. They get only the target's own direction.
void forklift_require_inherited_modes(void) {
  for (struct unit *unit = MAIN; unit <= EXTENDED; unit++)
    if (unit->modes & ~DIRECTION || unit->has_own_direction) forklift_stop("a floating-point mode that new threads would not inherit");
}

// These three go with an instruction of which the check could not tell all.
void forklift_lose_flags(long unit) { environment.units[unit].lost |= ALL_FLAGS; }
void forklift_lose_saturation(long unit) { environment.units[unit].lost |= SATURATED; }
void forklift_require_usual_modes(long unit) {
  if (modes_of(&environment.units[unit])) forklift_stop("this instruction under other than the usual floating-point modes");
}

// With exponents so moderate, a result is neither tiny nor too large, and every machine does the same.
#define NATIVELY(name, T, fraction_bits, bias, range) \
  static inline int name(wide *values, long operation) { \
    for (int i = 0; i < 2; i++) \
      if ((((uint64_t)values[i] >> fraction_bits & (2 * bias + 1)) - (bias - range)) > 2 * range) return 0; \
    volatile T a = *(T *)&values[0], b = *(T *)&values[1]; \
    volatile T result = operation == ADD ? a + b : operation == SUBTRACT ? a - b : operation == MULTIPLY ? a * b : a / b; \
    return *(T *)&values[0] = result, 1; \
  }
NATIVELY(as_singles, float, 23, 127, 60) NATIVELY(as_doubles, double, 52, 1023, 500)

// `kept` are the unit's modes that count, and `added` those of the instruction.
void forklift_float_by_modes(wide *values, long operation, long from, long to, long unit, long kept, long added) {
  struct unit *own = &environment.units[unit];
  int is_plain = own == MAIN && operation <= DIVIDE && kept & DIRECTION && !own->has_own_direction;
  if (is_plain && (from == 32 ? as_singles(values, operation) : from == 64 && as_doubles(values, operation))) return;
  own->raised |= forklift_float(values, operation, from, to, (modes_of(own) & kept) | added);
}

static int flags_named(int word) { return flags_of(&forklift_source, word); }

int LIBC(feclearexcept)(int word) { return set_flags(MAIN, flags_named(word), 0), set_flags(EXTENDED, flags_named(word), 0), 0; }
int LIBC(feraiseexcept)(int word) { return MAIN->raised |= flags_named(word), 0; }

int LIBC(fetestexcept)(int word) {
  int wanted = flags_named(word) & ~(raised_in(MAIN) | EXTENDED->raised);
  test_flags(MAIN, wanted), test_flags(EXTENDED, wanted);
  return word_of(&forklift_source, flags_named(word) & ~wanted);
}

int LIBC(fegetexceptflag)(void *saved, int word) { return memcpy(saved, &(int){LIBC(fetestexcept)(word)}, SOURCE_IS(EM_X86_64) ? 2 : 4), 0; }
int LIBC(fesetexceptflag)(const void *saved, int word) { return LIBC(feclearexcept)(word), LIBC(feraiseexcept)(*(const uint16_t *)saved & word); }
int LIBC(fesetexcept)(int word) { return LIBC(feraiseexcept)(word); }

static int direction_word(int modes) { return (modes & DIRECTION) == TIES_AWAY ? TIES_AWAY : forklift_source.directions[modes & DIRECTION]; }

int LIBC(fegetround)(void) {
  return direction_word(modes_of(SOURCE_IS(EM_X86_64) ? EXTENDED : MAIN));
}

int LIBC(fesetround)(int word) {
  int direction = direction_of(&forklift_source, word);
  if (direction < 0) return 1;
  set_modes(MAIN, (MAIN->modes & ~DIRECTION) | direction), set_modes(EXTENDED, (EXTENDED->modes & ~DIRECTION) | direction);
  return 0;
}

// A fenv_t is an image of the source's control registers, which programs do look into.
enum { X87_CONTROL = 0, X87_STATUS = 1, X87_TAGS = 2, MXCSR = 7, FPCR = 0, FPSR = 1, FCSR = 0 };
enum { X87_USUAL = 0x37f, MXCSR_USUAL = 0x1f80, MXCSR_INPUTS = 1 << 6, MXCSR_OUTPUTS = 1 << 15, FPCR_FLUSH = 1 << 24, FPSR_SATURATED = 1 << 27 };

// A flag that may or may not have been raised counts as clear here, and stays in doubt until the image is put back.
int LIBC(fegetenv)(void *saved) {
  uint32_t *image = saved, modes = modes_of(MAIN), raised = raised_in(MAIN), flags = word_of(&forklift_source, raised);
  environment.saved_lost |= MAIN->lost;
  if (SOURCE_IS(EM_X86_64)) {
    int precision = EXTENDED->modes & AS_SINGLE ? 0x300 : EXTENDED->modes & AS_DOUBLE ? 0x100 : 0;
    memset(image, 0, 4 * MXCSR);
    image[X87_CONTROL] = (X87_USUAL ^ precision) | direction_word(modes_of(EXTENDED)), image[X87_STATUS] = EXTENDED->raised, image[X87_TAGS] = 0xffff;
    image[MXCSR] = MXCSR_USUAL | raised | direction_word(modes) << 3 | (modes & FLUSH_INPUTS ? MXCSR_INPUTS : 0) | (modes & FLUSH_OUTPUTS ? MXCSR_OUTPUTS : 0);
  } else if (SOURCE_IS(EM_AARCH64)) {
    image[FPCR] = direction_word(modes) | (modes & FLUSH_INPUTS ? FPCR_FLUSH : 0), image[FPSR] = flags | (raised & SATURATED ? FPSR_SATURATED : 0);
  } else image[FCSR] = direction_word(modes) << 5 | flags;
  return 0;
}

int LIBC(fesetenv)(const void *saved) {
  const uint32_t *image = saved;
  int modes = 0, extended_modes = 0, raised = 0, extended_raised = 0, has_traps = 0, is_default = saved == (void *)-1;
  if (is_default) {
  } else if (saved == (void *)-2) has_traps = 1;
  else if (SOURCE_IS(EM_X86_64)) {
    int control = image[X87_CONTROL], precision = control >> 8 & 3;
    extended_modes = direction_of(&forklift_source, control & 0xc00) | (precision == 0 ? AS_SINGLE : precision == 2 ? AS_DOUBLE : 0);
    modes = direction_of(&forklift_source, image[MXCSR] >> 3 & 0xc00);
    modes |= (image[MXCSR] & MXCSR_INPUTS ? FLUSH_INPUTS : 0) | (image[MXCSR] & MXCSR_OUTPUTS ? FLUSH_OUTPUTS : 0);
    raised = image[MXCSR] & ALL_FLAGS, extended_raised = image[X87_STATUS] & ALL_FLAGS;
    has_traps = ~control & ALL_FLAGS || ~image[MXCSR] & MXCSR_USUAL;
  } else if (SOURCE_IS(EM_AARCH64)) {
    modes = direction_of(&forklift_source, image[FPCR] & 0xc00000) | (image[FPCR] & FPCR_FLUSH ? FLUSH_INPUTS | FLUSH_OUTPUTS : 0);
    raised = flags_named(image[FPSR]) | (image[FPSR] & FPSR_SATURATED ? SATURATED : 0), has_traps = image[FPCR] & ~(0xc00000 | FPCR_FLUSH);
  } else {
    int direction = direction_of(&forklift_source, image[FCSR] >> 5 & 7);
    modes = direction < 0 ? TIES_AWAY : direction, raised = flags_named(image[FCSR]);
  }
  if (has_traps) forklift_stop("a floating-point environment with traps or other rare modes");
  set_modes(MAIN, modes), set_flags(MAIN, ALL_FLAGS | SATURATED, raised);
  set_modes(EXTENDED, extended_modes), set_flags(EXTENDED, ALL_FLAGS, extended_raised);
  if (!is_default) MAIN->lost |= environment.saved_lost;
  return 0;
}

int LIBC(feholdexcept)(void *saved) { return LIBC(fegetenv)(saved), LIBC(feclearexcept)(-1); }

int LIBC(feupdateenv)(const void *saved) {
  int raised = (raised_in(MAIN) | EXTENDED->raised) & USUAL_FLAGS, lost = MAIN->lost;
  LIBC(fesetenv)(saved);
  return MAIN->raised |= raised, MAIN->lost |= lost, 0;
}
