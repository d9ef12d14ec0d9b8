// dlopen and its family, for ported files.
#include "loader.h"
#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <unistd.h>

// Lifted code sets this before a call that depends on who makes it.
__thread struct forklift_file *forklift_caller;

static __thread struct { char text[512]; int is_pending; } last_error;

// The first stands for the C library's other files too, and for a program that is not ported.
static char libc_handle, libm_handle;
static int is_libm_global;
static int is_c_library(const void *handle) { return handle == &libc_handle || handle == &libm_handle; }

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

// What a file is, by its bytes. Handing any but a port to the real dlopen would run its constructors.
struct contents {
  enum { MISSING, NOT_ELF, ORIGINAL, PORT } kind;
  struct stat status;
  // The CRC-32 of an original.
  uint32_t checksum;
};

static struct contents contents_of(const char *path) {
  struct contents found = {MISSING};
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return found;
  size_t size = fstat(file, &found.status) ? 0 : found.status.st_size;
  unsigned char *bytes = mmap(0, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file), found.kind = NOT_ELF;
  if (bytes == MAP_FAILED) return found;
  if (!memcmp(bytes, "\177ELF", 4)) found.kind = memmem(bytes, size, "\0" BUNDLE, sizeof BUNDLE + 1) ? PORT : ORIGINAL;
  uint32_t sum = ~0u;
  for (size_t i = 0; found.kind == ORIGINAL && i < size; i++) {
    sum ^= bytes[i];
    for (int bit = 0; bit < 8; bit++) sum = sum >> 1 ^ (sum & 1 ? 0xedb88320 : 0);
  }
  munmap(bytes, size), found.checksum = ~sum;
  return found;
}

static char *beside_program(char *path, const char *name) {
  char own[PATH_MAX] = {0};
  if (readlink("/proc/self/exe", own, sizeof own - 1) < 0) return strcpy(path, "");
  snprintf(path, PATH_MAX, "%.*s%s", (int)(base_name(own) - own), own, name);
  return path;
}

// Fills in the path of the first file of that `kind` that a name with no slash may mean, if there is one.
static int find_file(char *path, const char *name, int kind) {
  for (const char *folders = secure_getenv("LD_LIBRARY_PATH") ?: ""; *folders; folders += *folders == ':') {
    int length = strcspn(folders, ":");
    snprintf(path, PATH_MAX, "%.*s/%s", length, folders, name), folders += length;
    if (length && contents_of(path).kind == kind) return 1;
  }
  return contents_of(beside_program(path, name)).kind == kind;
}

// `original` is the file that the program named, if that is not the port itself.
static void *opened(struct forklift_file *file, int flags, const struct contents *original) {
  if (original && file->state.inode && (file->state.inode != original->status.st_ino || file->state.device != original->status.st_dev))
    forklift_fail("dlopen of a second copy of %s is not supported", file->name);
  if (original) file->state.inode = original->status.st_ino, file->state.device = original->status.st_dev;
  file->state.is_pinned |= (flags & RTLD_NODELETE) != 0;
  start_closure(file, 0);
  return file;
}

static void *open_port(const char *path, int flags, const struct contents *original) {
  void *handle = dlopen(path, RTLD_LAZY | (flags & RTLD_NOLOAD));
  if (!handle && flags & RTLD_NOLOAD) return 0;
  if (!handle) forklift_fail("a port cannot be loaded: %s", dlerror());
  const struct forklift_bundle *bundle = dlsym(handle, BUNDLE);
  if (!bundle || (original && !is_port_of(*bundle->first, original->checksum, original->status.st_size)))
    forklift_fail("%s is not the port of the file that was opened", path);
  if (dlsym(handle, "forklift_plain_floats")) note_plain_floats();
  struct forklift_file *root;
  const char *fault = load_bundle(bundle, path, flags, &root);
  dlclose(handle);
  return fault ? failed(fault) : opened(root, flags, original);
}

static void *open_again(struct forklift_file *file, int flags, const struct contents *original) {
  file->state.n_opens++;
  if (flags & RTLD_GLOBAL) make_global(file);
  return opened(file, flags, original);
}

static void *stop_at_unported(const char *name, int flags) {
  if (flags & RTLD_NOLOAD) return 0;
  forklift_fail("dlopen of %s, which was not ported; give it to `forklift port` with the program", name);
}

static void *not_found(const char *name) { return failed(complaint("%s: cannot open shared object file: %s", name, strerror(ENOENT))); }

// `lift` has sought each name that a file holds in the source's system folders. Any other may have been there.
static int may_be_elsewhere(const char *name) {
  EACH(segment, forklift_caller->segments) if (memmem(segment->contents, segment->n_filled, name, strlen(name) + 1)) return 0;
  return strstr(name, ".so") != 0;
}

static void *open_by_name(const char *name, int flags) {
  char path[PATH_MAX];
  if (file_named(name)) return open_again(file_named(name), flags, 0);
  if (find_file(path, name, PORT)) return open_port(path, flags, 0);
  EACH_LOADED(file) EACH(optional, file->optional) if (!strcmp(*optional, name)) return stop_at_unported(name, flags);
  if (find_file(path, name, ORIGINAL)) return stop_at_unported(path, flags);
  return may_be_elsewhere(name) ? stop_at_unported(name, flags) : not_found(name);
}

// The program may know only where the original is. Where two have one name, each port's ends in its checksum.
static void *open_by_path(const char *name, int flags) {
  char path[PATH_MAX], with_checksum[PATH_MAX];
  struct contents found = contents_of(name);
  if (found.kind == MISSING) return not_found(name);
  if (found.kind == NOT_ELF) return failed(complaint("%s: invalid ELF header", name));
  if (found.kind == PORT) return open_port(name, flags, 0);
  EACH_LOADED(file) if (is_port_of(file, found.checksum, found.status.st_size) && !file->is_executable) return open_again(file, flags, &found);
  snprintf(with_checksum, PATH_MAX, "%s.%08x", base_name(name), found.checksum);
  if (find_file(path, with_checksum, PORT) || find_file(path, base_name(name), PORT)) return open_port(path, flags, &found);
  return stop_at_unported(name, flags);
}

static void *open_any(const char *name, int flags) {
  char expanded[PATH_MAX];
  if (!name || !*name) return loaded->is_executable ? (void *)loaded : &libc_handle;
  if (!strcmp(base_name(name), LIBM_SO)) return is_libm_global |= flags & RTLD_GLOBAL, &libm_handle;
  if (is_systems(base_name(name))) return &libc_handle;
  if (!strncmp(name, "$ORIGIN/", 8) || !strncmp(name, "${ORIGIN}/", 10)) name = beside_program(expanded, strchr(name, '/') + 1);
  return strchr(name, '/') ? open_by_path(name, flags) : open_by_name(name, flags);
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
  if (is_c_library(handle) || file->is_executable) return 0;
  lock_loader();
  int is_open = file->state.n_opens > 0;
  if (is_open) file->state.n_opens--, unload_unused();
  else failed(complaint("%s: shared object not open", file->name));
  unlock_loader();
  return is_open ? 0 : -1;
}

static int needs_libm(struct scope scope) {
  for (size_t i = 0; i < scope.count; i++) EACH(name, scope.files[i]->needed) if (!strcmp(*name, LIBM_SO)) return 1;
  return 0;
}

// Every port loads libm, whether or not the original did.
static int is_defined(const char *name, int has_libm) {
  Dl_info found;
  void *address = dlsym(RTLD_DEFAULT, name);
  if (!address || has_libm || !dladdr(address, &found) || strcmp(base_name(found.dli_fname), LIBM_SO)) return address != 0;
  return dlsym(dlopen(LIBC_SO, RTLD_LAZY), name) != 0;
}

// `lift` has made a way in to each native function whose name a file holds.
static void *native_symbol(const char *name, int has_libm) {
  if (!is_defined(name, has_libm)) return failed(complaint("%s: undefined symbol: %s", program_invocation_name, name));
  EACH_LOADED(file) EACH(function, file->sought) if (!strcmp(function->name, name)) return function->entry;
  forklift_fail("dlsym of `%s`, which is native and has no conversion here, is not supported", name);
}

void *LINKED(dlvsym)(void *handle, const char *name, const char *version) {
  lock_loader();
  failed(0);
  struct forklift_file *files[n_loaded + 1], *caller = forklift_caller, *file = handle;
  struct scope scope = {0, files};
  int is_global = handle == RTLD_DEFAULT || handle == RTLD_NEXT || (!is_c_library(handle) && file->is_executable);
  if (is_global) scope.count = add_closure(files, add_global(files), caller->state.opener);
  else if (!is_c_library(handle)) scope.count = add_closure(files, 0, file);
  int has_libm = handle == &libm_handle || needs_libm(scope) || (is_global && is_libm_global) || !loaded->is_executable;
  while (handle == RTLD_NEXT && scope.count && (scope.count--, *scope.files++ != caller)) {}
  struct found found = look_up(scope, name, version, FOR_DLSYM | (handle == RTLD_NEXT ? FOR_CALL : 0));
  if (found.file && is_global && found.file->state.opener != caller->state.opener) found.file->state.is_pinned = 1;
  void *address = found.file ? (void *)address_of(found) : native_symbol(name, has_libm);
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
