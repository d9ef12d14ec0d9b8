// What an older or a newer glibc has, and the target's may not.
#include "loader.h"
#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <wchar.h>

// The first version of this allowed its two areas to overlap, and that of the next did not allocate.
void *LINKED(memcpy_GLIBC_2_2_5)(void *to, const void *from, size_t size) { return memmove(to, from, size); }
char *LINKED(realpath_GLIBC_2_2_5)(const char *path, char *found) { return found ? realpath(path, found) : (errno = EINVAL, NULL); }

// Before 2.27, gl_stat also served where gl_lstat now does.
#define OLD_GLOB(name) \
  int LINKED(name)(const char *pattern, int flags, int (*on_error)(const char *, int), void *found) { return match_paths(pattern, flags, on_error, found, 1); }
OLD_GLOB(glob_GLIBC_2_2_5) OLD_GLOB(glob64_GLIBC_2_2_5) OLD_GLOB(glob_GLIBC_2_17) OLD_GLOB(glob64_GLIBC_2_17)

// Before 2.33, these took the version of their struct first.
#define OLD_STAT(name, suffix, parameters, ...) \
  int LINKED(name##suffix) parameters { return __VA_ARGS__; } \
  int LINKED(name##64##suffix) parameters { return __VA_ARGS__; }
OLD_STAT(__xstat, , (int version, const char *path, void *out), LIBC(stat)(path, out))
OLD_STAT(__lxstat, , (int version, const char *path, void *out), LIBC(lstat)(path, out))
OLD_STAT(__fxstat, , (int version, int file, void *out), LIBC(fstat)(file, out))
OLD_STAT(__fxstatat, , (int version, int folder, const char *path, void *out, int flags), LIBC(fstatat)(folder, path, out, flags))
int LINKED(__xmknod)(int version, const char *path, mode_t mode, dev_t *device) { return mknod(path, mode, *device); }
int LINKED(__xmknodat)(int version, int folder, const char *path, mode_t mode, dev_t *device) { return mknodat(folder, path, mode, *device); }

// Since 2.38, C23's conversions take `0b` before a binary number. This skips that, and says whether a minus came first.
static const char *binary_digits(const char *text, int base, int *is_negative) {
  while (isspace((unsigned char)*text)) text++;
  *is_negative = *text == '-', text += *text == '-' || *text == '+';
  return (base == 0 || base == 2) && text[0] == '0' && (text[1] | 32) == 'b' && (text[2] | 1) == '1' ? text + 2 : 0;
}

static uint64_t to_integer(const char *text, char **end, int base, int is_signed) {
  int is_negative, before = errno;
  const char *digits = binary_digits(text, base, &is_negative);
  if (!digits) return is_signed ? strtol(text, end, base) : strtoul(text, end, base);
  errno = 0;
  uint64_t magnitude = strtoul(digits, end, 2), most = (uint64_t)INT64_MAX + is_negative;
  if (is_signed && magnitude > most) return errno = ERANGE, most;
  if (errno) return magnitude;
  return errno = before, is_negative ? -magnitude : magnitude;
}

#define C23_INTEGER(name, is_signed) \
  uint64_t LINKED(__isoc23_##name)(const char *text, char **end, int base) { return to_integer(text, end, base, is_signed); } \
  uint64_t LINKED(__isoc23_##name##_l)(const char *text, char **end, int base, void *locale) { return to_integer(text, end, base, is_signed); }
C23_INTEGER(strtol, 1) C23_INTEGER(strtoll, 1) C23_INTEGER(strtoimax, 1)
C23_INTEGER(strtoul, 0) C23_INTEGER(strtoull, 0) C23_INTEGER(strtoumax, 0)

// An older scanf would misread a binary number. `text` is null for a stream, which might hold one.
static void require_no_binary(const char *format, const char *text) {
  while ((format = strchr(format, '%'))) {
    format += 1 + strspn(format + 1, "*'I0123456789$hlLqjzt");
    if (*format == 'b' || *format == 'w' || (*format == 'i' && (!text || strcasestr(text, "0b")))) forklift_stop("C23's binary numbers in scanf");
    format += *format == '%';
  }
}

static int scan_c23(FILE *stream, const char *text, const char *format, int style, void *arguments) {
  _Alignas(16) uint64_t storage[forklift_call_words(format, style)];
  int (*scan)(const void *, const char *, void *) = stream ? (void *)vfscanf : (void *)vsscanf;
  require_no_binary(format, text);
  void *list = forklift_begin_call(storage, format, FORKLIFT_SCANS | style, arguments);
  int count = scan(stream ?: (void *)text, (char *)storage[0], list);
  return forklift_end_call(storage), count;
}

#define C23_SCAN(name, from, source, text) \
  int LINKED(__isoc23_##name)(from const char *format, struct forklift_arguments *rest) { return scan_c23(source, text, format, 0, rest); } \
  int LINKED(__isoc23_v##name)(from const char *format, void *list) { return scan_c23(source, text, format, FORKLIFT_LISTED, list); }

#define FIRST(parameter) parameter,
C23_SCAN(sscanf, FIRST(const char *text), 0, text)
C23_SCAN(fscanf, FIRST(FILE *stream), stream, 0)
C23_SCAN(scanf, , stdin, 0)

size_t LINKED(strlcpy)(char *to, const char *from, size_t room) {
  size_t length = strlen(from), kept = length < room ? length : room - 1;
  if (room) ((char *)memcpy(to, from, kept))[kept] = 0;
  return length;
}

size_t LINKED(strlcat)(char *to, const char *from, size_t room) {
  size_t used = strnlen(to, room);
  return used + LINKED(strlcpy)(to + used, from, room - used);
}

_Noreturn void __chk_fail(void);
size_t LINKED(__strlcpy_chk)(char *to, const char *from, size_t room, size_t size) { return size < room ? (__chk_fail(), 0) : LINKED(strlcpy)(to, from, room); }
size_t LINKED(__strlcat_chk)(char *to, const char *from, size_t room, size_t size) { return size < room ? (__chk_fail(), 0) : LINKED(strlcat)(to, from, room); }
