// Exceptions. The target's unwinder walks the port's frames, and the source's personality routine decides for each.
// A ported file gets a copy of what it uses here, so that a port with no exceptions needs no unwinder.
#include "loader.h"
#include <unwind.h>

// The clause of a landing pad: what the source's unwinder would have known of the call. Offsets count from `image`.
struct question { char *image; int32_t personality, is_indirect, table, code, site, pad; };
// What a lifted personality routine gets for a context. One with an unwinder of its own reads only the zeros.
struct interview { char zeros[1024]; const struct question *question; struct _Unwind_Context *native; uintptr_t registers[2], pad, has_asked; };
typedef long lifted_personality(long version, long actions, uint64_t class, void *exception, struct interview *);

enum { OMITTED = 0xff, INDIRECT = 0x80, RELATIVE = 0x10, SIGNED = 8, OF_ANY_LENGTH = 1 };

static int64_t read_variable(const uint8_t **cursor, int is_signed) {
  uint64_t value = 0, shift = 0, byte;
  do byte = *(*cursor)++, value |= (byte & 0x7f) << shift, shift += 7;
  while (byte & 0x80);
  return is_signed && byte & 0x40 && shift < 64 ? value | -1ul << shift : value;
}

static int encoded_bytes(int encoding) { return encoding & 7 ? 1 << (encoding & 7) - 1 : sizeof(void *); }

static uintptr_t read_encoded(const uint8_t **cursor, int encoding) {
  if ((encoding & 7) == OF_ANY_LENGTH) return read_variable(cursor, encoding & SIGNED);
  uint64_t value = 0, spare_bits = 64 - 8 * encoded_bytes(encoding);
  memcpy(&value, *cursor, encoded_bytes(encoding));
  if (encoding & SIGNED) value = (int64_t)(value << spare_bits) >> spare_bits;
  if (encoding & RELATIVE) value += (uintptr_t)*cursor;
  *cursor += encoded_bytes(encoding);
  return encoding & INDIRECT ? *(uintptr_t *)value : value;
}

// From the table that LLVM wrote: the port's pad for the call that returns to `address`, and its question.
static const struct question *find_question(struct _Unwind_Context *context, uintptr_t address, uintptr_t *pad) {
  const uint8_t *cursor = _Unwind_GetLanguageSpecificData(context);
  if (!cursor || cursor[1] == OMITTED) return 0;
  int type_encoding = cursor[1];
  cursor += 2;
  uintptr_t to_types = read_variable(&cursor, 0), code = _Unwind_GetRegionStart(context);
  const uint8_t *types_end = cursor + to_types;
  int site_encoding = *cursor++;
  uintptr_t to_actions = read_variable(&cursor, 0);
  for (const uint8_t *actions = cursor + to_actions; cursor < actions;) {
    uintptr_t start = code + read_encoded(&cursor, site_encoding), length = read_encoded(&cursor, site_encoding);
    *pad = code + read_encoded(&cursor, site_encoding);
    uintptr_t action = read_variable(&cursor, 0);
    if (address - 1 - start >= length) continue;
    if (!action) return 0;
    cursor = actions + action - 1;
    const uint8_t *type = types_end - read_variable(&cursor, 1) * encoded_bytes(type_encoding);
    return (const struct question *)read_encoded(&type, type_encoding);
  }
  return 0;
}

_Unwind_Reason_Code forklift_personality(int version, _Unwind_Action actions, uint64_t class, void *exception, struct _Unwind_Context *context) {
  int is_interrupted = 0;
  uintptr_t address = _Unwind_GetIPInfo(context, &is_interrupted), pad;
  // LLVM drops the pad of a call that cannot throw, so no frame is safe from a cancellation that may come anywhere.
  if (is_interrupted || (actions & _UA_FORCE_UNWIND && forklift_is_cancelled_anywhere()))
    forklift_stop("unwinding a function with destructors from anywhere but a call");
  const struct question *question = find_question(context, address, &pad);
  if (!question) return _URC_CONTINUE_UNWIND;

  struct interview interview = {.question = question, .native = context};
  lifted_personality *routine = (void *)(question->image + question->personality);
  if (question->is_indirect) routine = *(void **)routine;
  _Unwind_Reason_Code answer = CALLABLE(routine)(version, actions, class, exception, &interview);
  if (actions & _UA_CLEANUP_PHASE && !interview.has_asked && !interview.pad) forklift_stop("a program's own unwinder, as from -static-libgcc,");
  if (answer != _URC_INSTALL_CONTEXT) return answer;
  if (!question->pad || interview.pad != (uintptr_t)question->image + question->pad) forklift_stop("a landing pad that its table does not name");
  _Unwind_SetGR(context, __builtin_eh_return_data_regno(0), interview.registers[0]);
  _Unwind_SetGR(context, __builtin_eh_return_data_regno(1), interview.registers[1]);
  _Unwind_SetIP(context, pad);
  return answer;
}

#define ASKED(context, field) ((uintptr_t)((struct interview *)(context))->question->image + ((struct interview *)(context))->question->field)

uintptr_t LINKED(_Unwind_GetLanguageSpecificData)(void *context) { return ((struct interview *)context)->has_asked = 1, ASKED(context, table); }
uintptr_t LINKED(_Unwind_GetRegionStart)(void *context) { return ASKED(context, code); }
uintptr_t LINKED(_Unwind_GetIP)(void *context) { return ASKED(context, site) + 1; }
uintptr_t LINKED(_Unwind_GetIPInfo)(void *context, int *is_interrupted) { return *is_interrupted = 0, ASKED(context, site) + 1; }
uintptr_t LINKED(_Unwind_GetDataRelBase)(void *context) { return 0; }
uintptr_t LINKED(_Unwind_GetTextRelBase)(void *context) { return 0; }
uintptr_t LINKED(_Unwind_GetCFA)(void *context) { return _Unwind_GetCFA(((struct interview *)context)->native); }
void LINKED(_Unwind_SetIP)(void *context, uintptr_t pad) { ((struct interview *)context)->pad = pad; }
// The two registers are numbered 0 and 1, or on RISC-V 10 and 11.
void LINKED(_Unwind_SetGR)(void *context, int number, uintptr_t value) { ((struct interview *)context)->registers[number % 2] = value; }

// That of C, which only cleans up. The target's own would not take such a context.
int LINKED(__gcc_personality_v0)(int version, int actions, uint64_t class, void *exception, void *context) {
  struct interview *interview = context;
  interview->has_asked = 1;
  if (!(actions & _UA_CLEANUP_PHASE) || !interview->question->pad) return _URC_CONTINUE_UNWIND;
  interview->registers[0] = (uintptr_t)exception, interview->pad = ASKED(context, pad);
  return _URC_INSTALL_CONTEXT;
}

// Only calls have pads in a port, and a signal may have come anywhere.
static void *thrown(void *exception) {
  if (forklift_is_in_handler()) forklift_stop("throwing an exception in a signal handler");
  return exception;
}

int LINKED(_Unwind_RaiseException)(void *exception) { return _Unwind_RaiseException(thrown(exception)); }
_Noreturn void LINKED(_Unwind_Resume)(void *exception) { _Unwind_Resume(exception), abort(); }

int LINKED(_Unwind_Resume_or_Rethrow)(void *exception) {
  int is_forced = ((struct _Unwind_Exception *)exception)->private_1 != 0;
  return _Unwind_Resume_or_Rethrow(is_forced ? exception : thrown(exception));
}

void LINKED(_Unwind_DeleteException)(void *exception) {
  void (*clean_up)(long reason, void *exception) = (void *)((struct _Unwind_Exception *)exception)->exception_cleanup;
  if (clean_up) CALLABLE(clean_up)(_URC_FOREIGN_EXCEPTION_CAUGHT, exception);
}
