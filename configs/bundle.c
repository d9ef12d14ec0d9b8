// Is linked into the port of each linked file, and has the loader load the files that it holds.
// EXECUTABLE marks a program, and FOR_NATIVE_CODE a library that native code calls. Ported code opens any other.

extern void *const __start_forklift_files[] __attribute__((visibility("hidden")));
extern void *const __stop_forklift_files[] __attribute__((visibility("hidden")));

static const struct bundle { void *const *first, *const *end; } own = {__start_forklift_files, __stop_forklift_files};
extern const struct bundle forklift_bundle __attribute__((alias("own")));

#if defined(EXECUTABLE)
void forklift_load_program(const struct bundle *, int, char **, char **), forklift_start_program(void);

static void load(int count, char **words, char **environment) { forklift_load_program(&own, count, words, environment); }
__attribute__((section(".preinit_array"), used)) static void (*earliest)(int, char **, char **) = load;
__attribute__((constructor)) static void start(void) { forklift_start_program(); }
#elif defined(FOR_NATIVE_CODE)
void forklift_open_library(const struct bundle *, int, char **), forklift_close_library(const struct bundle *);

__attribute__((constructor)) static void start(int count, char **words) { forklift_open_library(&own, count, words); }
__attribute__((destructor)) static void finish(void) { forklift_close_library(&own); }
#endif
