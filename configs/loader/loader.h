// The loader of ported linked files, and the conversions that only they use. It is compiled with the boundary.
//
// LINKED(name) takes the place of the library's `name`, as LIBC(name) does. LINKED(name_GLIBC_2_2_5) is for one version.
// `lift` writes a `struct forklift_file` for each file, so the types below are part of the lifted format.
#include "boundary.h"

#define LINKED(name) forklift_linked_##name
#define LIST(type) struct { const type *items; size_t count; }
#define EACH(item, list) for (__auto_type item = (list).items; item < (list).items + (list).count; item++)

enum { FILE_FORMAT = 1 };

// Offsets count from the start of the image, and names are offsets too. An offset of 0 is none.
struct span { int64_t start, end; };
struct segment { struct span offsets; int64_t is_writable; const char *contents; size_t n_filled; };
struct name { int64_t text, version; };

struct definition {
  struct name name;
  enum : int64_t { PLAIN, ABSOLUTE, THREAD_LOCAL, PICKED, STAND_IN } kind;
  int64_t value, size, is_default, is_oldest;
};

struct binding {
  struct name name;
  enum : int64_t { ADDRESS, CALL, RESOLVED, COPY, COPY_OF_NATIVE, THREAD_MODULE, THREAD_OFFSET, THREAD_POINTER_OFFSET, ASSUMED } kind;
  int64_t offset, addend, is_weak;
  // The conversion of a native variable, if it has one.
  const void *converted;
};

// What a function's address in the source leads to.
struct function_entry { uintptr_t address; void *code; };
struct native_function { const char *name; void *entry; };

// The entries that were last looked up, by a hash of their address.
enum { RECENT_BITS = 12 };
extern const struct function_entry *forklift_recent[1 << RECENT_BITS];
#define RECENT(address) &forklift_recent[((address) ^ (address) >> RECENT_BITS) >> 1 & ((1 << RECENT_BITS) - 1)]
__attribute__((cold, noinline)) void *forklift_search_entries(uintptr_t address);
void *forklift_entry(uintptr_t address);

int forklift_is_in_handler(void), forklift_is_cancelled_anywhere(void);

struct forklift_file {
  int64_t format, machine;
  const char *name;
  uint64_t checksum, file_bytes;
  char *image;
  uint64_t origin, size, is_fixed, is_executable, stays, binds_now, has_static_thread_data;
  struct span sealed, earliest, constructors, destructors;
  int64_t first, last;
  char *(*thread_data)(void), *(*thread_pointer)(void);
  int64_t thread_bias;
  LIST(struct segment) segments;
  LIST(char *const) needed, optional;
  LIST(struct definition) definitions;
  LIST(struct binding) bindings;
  LIST(struct function_entry) entries;
  LIST(struct native_function) sought;
  // These start as zeros. There is room for 16 words.
  struct state {
    struct forklift_file *next, *opener;
    // The native handle that keeps its bundle loaded, and the path that it was opened by.
    void *handle;
    const char *path;
    // The original that it stands for, if that was opened by its path.
    dev_t device;
    ino_t inode;
    // Its place in the global scope counts from 1.
    size_t global_rank, n_opens;
    size_t is_started, is_finished, is_pinned;
  } state;
};

// A ported file, and then the libraries that it needs.
struct forklift_bundle { struct forklift_file *const *first, *const *end; };

// Files in the order in which they are searched.
struct scope { size_t count; struct forklift_file **files; };
struct found { struct forklift_file *file; const struct definition *definition; };

// All that are loaded, in that order. Adding one is a single store, since `forklift_entry` takes no lock.
static struct forklift_file *loaded;
static size_t n_loaded;
#define EACH_LOADED(file) \
  for (struct forklift_file *file = __atomic_load_n(&loaded, __ATOMIC_ACQUIRE); file; file = __atomic_load_n(&file->state.next, __ATOMIC_ACQUIRE))

static struct { long count; char **words; } arguments;

static inline int holds(const struct forklift_file *file, uintptr_t address) { return address - (uintptr_t)file->image < file->size; }
static inline int is_port_of(const struct forklift_file *file, uint64_t checksum, uint64_t bytes) { return file->checksum == checksum && file->file_bytes == bytes; }
static inline const char *text_at(const struct forklift_file *file, int64_t offset) { return offset ? file->image + offset : 0; }

static struct forklift_file *file_named(const char *name);
static struct forklift_file *file_around(uintptr_t address);
static size_t add_closure(struct forklift_file **files, size_t count, struct forklift_file *root);
static size_t add_global(struct forklift_file **files);
static struct found look_up(struct scope scope, const char *name, const char *version, int flags);
static uintptr_t address_of(struct found found);
static const char *bind_all(struct scope fresh, struct forklift_file *root, int flags);
static void forget_entries(void);
static const char *load_bundle(const struct forklift_bundle *bundle, const char *path, int flags, struct forklift_file **root);
static void make_global(struct forklift_file *root);
static void start_closure(struct forklift_file *root, const struct forklift_file *left_out);
static void unload_unused(void);
static void lock_loader(void), unlock_loader(void);
static const char *complaint(const char *format, ...);

// For `look_up`.
enum { FOR_CALL = 1, FOR_DLSYM = 2 };
