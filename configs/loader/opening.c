// dlopen and its family, for ported files.
#include "loader.h"
#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <unistd.h>

// Lifted code sets this before a call that depends on who makes it.
__thread struct forklift_file *forklift_caller;

static __thread struct { char text[512]; int is_pending; } last_error;

// It stands for all of the C library's files, and for a program that is not ported.
static char libc_handle;

#define BUNDLE "forklift_bundle"

static const char *complaint(const char *format, ...) {
  va_list rest;
  va_start(rest, format);
  vsnprintf(last_error.text, sizeof last_error.text, format, rest);
  va_end(rest);
  return last_error.text;
}

static void *failed(const char *fault) { return last_error.is_pending = fault != 0, NULL; }

char *LINKED(dlerror)(void) { return last_error.is_pending ? (last_error.is_pending = 0, last_error.text) : 0; }

static const char *base_name(const char *path) { return strrchr(path, '/') ? strrchr(path, '/') + 1 : path; }

static int is_systems(const char *name) {
  const char *all[] = {LIBC_SO, LIBM_SO, LIBDL_SO, LIBRT_SO, LIBPTHREAD_SO, LIBRESOLV_SO, LIBUTIL_SO, LIBANL_SO, LIBGCC_S_SO};
  for (size_t i = 0; i < COUNT(all); i++)
    if (!strcmp(name, all[i])) return 1;
  return 0;
}

// Opening any other file would run its constructors.
static int is_port(const char *path) {
  struct stat found;
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), is_marked = 0;
  void *bytes = file < 0 || fstat(file, &found) ? MAP_FAILED : mmap(0, found.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  if (bytes != MAP_FAILED) is_marked = memmem(bytes, found.st_size, "\0" BUNDLE, sizeof BUNDLE + 1) != 0, munmap(bytes, found.st_size);
  if (file >= 0) close(file);
  return is_marked;
}

static int is_elf(const char *path) {
  char start[4] = {0};
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file >= 0) read(file, start, sizeof start), close(file);
  return !memcmp(start, "\177ELF", sizeof start);
}

static char *beside_program(char *path, const char *name) {
  char own[PATH_MAX] = {0};
  if (readlink("/proc/self/exe", own, sizeof own - 1) < 0) return strcpy(path, "");
  snprintf(path, PATH_MAX, "%.*s%s", (int)(base_name(own) - own), own, name);
  return path;
}

// Fills in the path of the port that a name with no slash means, if there is one.
static int find_port(char *path, const char *name) {
  for (const char *folders = secure_getenv("LD_LIBRARY_PATH") ?: ""; *folders; folders += *folders == ':') {
    int length = strcspn(folders, ":");
    snprintf(path, PATH_MAX, "%.*s/%s", length, folders, name), folders += length;
    if (length && is_port(path)) return 1;
  }
  return is_port(beside_program(path, name));
}

// If `original_bytes` is not 0, the port must be of a file of that size.
static void *open_port(const char *path, int flags, uint64_t original_bytes) {
  void *handle = dlopen(path, RTLD_LAZY | (flags & RTLD_NOLOAD));
  if (!handle) return failed(flags & RTLD_NOLOAD ? 0 : complaint("%s", dlerror()));
  const struct forklift_bundle *bundle = dlsym(handle, BUNDLE);
  if (!bundle || (original_bytes && (*bundle->first)->file_bytes != original_bytes)) forklift_fail("%s is not the port of the file that was opened", path);
  struct forklift_file *root;
  const char *fault = load_bundle(bundle, path, flags, &root);
  dlclose(handle);
  if (fault) return failed(fault);
  root->state.is_pinned |= (flags & RTLD_NODELETE) != 0;
  start(root);
  return root;
}

static void *open_again(struct forklift_file *file, int flags) {
  file->state.n_opens++, file->state.is_pinned |= (flags & RTLD_NODELETE) != 0;
  if (flags & RTLD_GLOBAL) make_global(file);
  return file;
}

static _Noreturn void stop_at_unported(const char *name) {
  forklift_fail("dlopen of %s, which was not ported; give it to `forklift port` with the program", name);
}

static void *open_any(const char *name, int flags) {
  char expanded[PATH_MAX], path[PATH_MAX];
  struct stat found;
  if (!name || !*name) return loaded->is_executable ? (void *)loaded : &libc_handle;
  if (is_systems(base_name(name))) return &libc_handle;
  if (!strncmp(name, "$ORIGIN/", 8) || !strncmp(name, "${ORIGIN}/", 10)) name = beside_program(expanded, strchr(name, '/') + 1);
  struct forklift_file *namesake = file_named(base_name(name));
  if (!strchr(name, '/')) {
    if (namesake) return open_again(namesake, flags);
    if (find_port(path, name)) return open_port(path, flags, 0);
    EACH_LOADED(file) EACH(optional, file->optional) if (!strcmp(*optional, name) && !(flags & RTLD_NOLOAD)) stop_at_unported(name);
  } else if (is_port(name)) {
    return open_port(name, flags, 0);
  } else if (!stat(name, &found)) {
    // The program knows only where the original is.
    if (!is_elf(name)) return failed(complaint("%s: invalid ELF header", name));
    if (namesake && namesake->file_bytes == found.st_size) return open_again(namesake, flags);
    if (find_port(path, base_name(name))) return open_port(path, flags, found.st_size);
    if (!(flags & RTLD_NOLOAD)) stop_at_unported(name);
  }
  return failed(complaint("%s: cannot open shared object file: %s", name, strerror(ENOENT)));
}

void *LINKED(dlopen)(const char *name, int flags) {
  lock_loader();
  failed(0);
  void *handle = open_any(name, flags);
  unlock_loader();
  return handle;
}

int LINKED(dlclose)(void *handle) {
  struct forklift_file *file = handle;
  if (handle == &libc_handle || file->is_executable) return 0;
  lock_loader();
  int is_open = file->state.n_opens > 0;
  if (is_open) file->state.n_opens--, unload_unused();
  else failed(complaint("%s: shared object not open", file->name));
  unlock_loader();
  return is_open ? 0 : -1;
}

// `lift` has made a way in to each native function whose name a file holds.
static void *native_symbol(const char *name) {
  EACH_LOADED(file) EACH(function, file->sought) if (!strcmp(function->name, name)) return function->entry;
  if (dlsym(RTLD_DEFAULT, name)) forklift_fail("dlsym of `%s`, which is native and has no conversion here, is not supported", name);
  return failed(complaint("%s: undefined symbol: %s", program_invocation_name, name));
}

void *LINKED(dlvsym)(void *handle, const char *name, const char *version) {
  lock_loader();
  failed(0);
  struct forklift_file *files[n_loaded + 1], *caller = forklift_caller, *file = handle;
  struct scope scope = {0, files};
  int is_global = handle == RTLD_DEFAULT || handle == RTLD_NEXT || (handle != &libc_handle && file->is_executable);
  if (is_global) scope.count = add_closure(files, add_global(files), caller->state.opener);
  else if (handle != &libc_handle) scope.count = add_closure(files, 0, file);
  while (handle == RTLD_NEXT && scope.count && (scope.count--, *scope.files++ != caller)) {}
  struct found found = look_up(scope, name, version, FOR_DLSYM | (handle == RTLD_NEXT ? FOR_CALL : 0));
  if (found.file && is_global && found.file->state.opener != caller->state.opener) found.file->state.is_pinned = 1;
  void *address = found.file ? (void *)address_of(found) : native_symbol(name);
  unlock_loader();
  return address;
}

void *LINKED(dlsym)(void *handle, const char *name) { return LINKED(dlvsym)(handle, name, 0); }

int LINKED(dladdr)(const void *address, Dl_info *info) {
  const struct forklift_file *file = file_around((uintptr_t)address);
  if (!file) return dladdr(address, info);
  const char *path = file->is_executable ? program_invocation_name : file->state.opener == file && file->state.path ? file->state.path : file->name;
  *info = (Dl_info){.dli_fname = path, .dli_fbase = file->image};
  EACH(symbol, file->definitions) {
    char *first = file->image + symbol->value;
    if (symbol->kind == PLAIN && (uintptr_t)((char *)address - first) < (symbol->size ?: 1) && first > (char *)info->dli_saddr)
      info->dli_sname = text_at(file, symbol->name.text), info->dli_saddr = first;
  }
  return 1;
}
