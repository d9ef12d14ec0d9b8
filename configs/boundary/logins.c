// The records of logins, whose times are 32 bits wide on some ISAs. The files hold the target's.
#include "boundary.h"

static struct utmp *native_login(struct utmp *to, const void *from) {
  memcpy(memset(to, 0, sizeof *to), from, offsetof(struct utmp, ut_session));
  copy_fields(to, forklift_target.login, from, forklift_source.login, COUNT(forklift_target.login));
  return to;
}

static void *give_login(void *to, const struct utmp *from) {
  if (!from) return 0;
  memcpy(memset(to, 0, forklift_source.login_size), from, offsetof(struct utmp, ut_session));
  copy_fields(to, forklift_source.login, from, forklift_target.login, COUNT(forklift_target.login));
  return to;
}

// The library too has one record for all of these, and no ISA's is larger.
static uint64_t last_login[64];

#define LOGIN(record) native_login(&(struct utmp){0}, record)
// In glibc, the names with an x are the same functions.
#define BOTH_STANDARDS(type, start, end, parameters, ...) \
  type LIBC(start##end) parameters { __VA_ARGS__; } \
  type LIBC(start##x##end) parameters { __VA_ARGS__; }

BOTH_STANDARDS(void *, getut, ent, (void), return give_login(last_login, getutent()))
BOTH_STANDARDS(void *, getut, id, (const void *wanted), return give_login(last_login, getutid(LOGIN(wanted))))
BOTH_STANDARDS(void *, getut, line, (const void *wanted), return give_login(last_login, getutline(LOGIN(wanted))))
BOTH_STANDARDS(void *, putut, line, (void *record), return pututline(LOGIN(record)) ? record : 0)
BOTH_STANDARDS(void, updwtmp, , (const char *path, const void *record), updwtmp(path, LOGIN(record)))

int LIBC(getutent_r)(void *record, void **result) {
  struct utmp room, *found;
  int status = getutent_r(&room, &found);
  *result = status ? 0 : give_login(record, found);
  return status;
}
