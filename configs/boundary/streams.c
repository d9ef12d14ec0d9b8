// Streams whose functions are the program's own. Each is called with arguments that fill their registers.
#include "boundary.h"

struct stream_functions {
  long (*read)(void *, char *, size_t), (*write)(void *, const char *, size_t);
  long (*seek)(void *, off64_t *, long), (*close)(void *);
};
struct stream { void *cookie; struct stream_functions functions; };

#define STREAM ((struct stream *)stream)
static ssize_t read_stream(void *stream, char *to, size_t size) { return STREAM->functions.read(STREAM->cookie, to, size); }
static ssize_t write_stream(void *stream, const char *from, size_t size) { return STREAM->functions.write(STREAM->cookie, from, size); }
static int seek_stream(void *stream, off64_t *offset, int whence) { return STREAM->functions.seek(STREAM->cookie, offset, whence); }

static int close_stream(void *stream) {
  int status = STREAM->functions.close ? STREAM->functions.close(STREAM->cookie) : 0;
  free(stream);
  return status;
}

FILE *LIBC(fopencookie)(void *cookie, const char *mode, struct stream_functions own) {
  struct stream *stream = malloc(sizeof *stream);
  if (!stream) return 0;
  *stream = (struct stream){cookie, {CALLABLE(own.read), CALLABLE(own.write), CALLABLE(own.seek), CALLABLE(own.close)}};
  void *functions[] = {own.read, own.write, own.seek, own.close};
  for (size_t i = 0; i < COUNT(functions); i++) forklift_crosses_typed((uintptr_t)functions[i]);
  cookie_io_functions_t native = {own.read ? read_stream : 0, own.write ? write_stream : 0, own.seek ? seek_stream : 0, close_stream};
  FILE *file = fopencookie(stream, mode, native);
  if (!file) free(stream);
  return file;
}
