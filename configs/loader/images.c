// Loads and unloads ported files: fills their images, and runs their constructors and destructors.
#include "loader.h"
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t loader_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static void lock_loader(void) { pthread_mutex_lock(&loader_lock); }
static void unlock_loader(void) { pthread_mutex_unlock(&loader_lock); }

// Another thread may have held it at a fork.
static void renew_lock(void) { loader_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; }

static size_t last_rank;

// The whole pages among those that `offsets` start and end in. The target's may be larger than the source's.
static void protect(const struct forklift_file *file, struct span offsets, int protection) {
  uintptr_t mask = getpagesize() - 1, image = (uintptr_t)file->image, is_widened = protection & PROT_WRITE;
  uintptr_t start = (image + offsets.start) & ~mask, end = (image + offsets.end + (is_widened ? mask : 0)) & ~mask;
  if (start < image) start += mask + 1;
  if (end > image + file->size) end -= mask + 1;
  if (start < end) mprotect((void *)start, end - start, protection);
}

static void fill(struct forklift_file *file) {
  if (file->is_fixed) {
    uintptr_t excess = file->origin & (getpagesize() - 1);
    char *page = file->image - excess;
    if (mmap(page, file->size + excess, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != page)
      forklift_fail("%s must lie at %#lx, and cannot: %s", file->name, file->origin, strerror(errno));
  }
  EACH(segment, file->segments) memcpy(file->image + segment->offsets.start, segment->contents, segment->n_filled);
}

static void seal(const struct forklift_file *file) {
  protect(file, (struct span){0, file->size}, PROT_READ);
  EACH(segment, file->segments) if (segment->is_writable) protect(file, segment->offsets, PROT_READ | PROT_WRITE);
  protect(file, file->sealed, PROT_READ);
}

// Lifted code holds copies of what the image keeps constant.
static void require_changeable(uintptr_t start, size_t size) {
  EACH_LOADED(file) EACH(segment, file->segments) {
    struct span constant = segment->is_writable ? file->sealed : segment->offsets;
    uintptr_t image = (uintptr_t)file->image;
    if (constant.start < constant.end && start < image + constant.end && image + constant.start < start + size)
      forklift_stop("making a file's constants writable");
  }
}

typedef void routine(long, char **, char **);

static void run(uintptr_t address) { ((routine *)forklift_entry(address))(arguments.count, arguments.words, environ); }

static void run_list(const struct forklift_file *file, struct span list) {
  for (int64_t offset = list.start; offset < list.end; offset += 8) run(*(uintptr_t *)(file->image + offset));
}

static int is_outside(const struct forklift_file *file, struct scope scope) {
  for (size_t i = 0; i < scope.count; i++)
    if (scope.files[i] == file) return 0;
  return 1;
}

static void add_after_needs(struct scope *order, struct scope *seen, struct forklift_file *file) {
  if (!file || !is_outside(file, *seen)) return;
  seen->files[seen->count++] = file;
  EACH(name, file->needed) add_after_needs(order, seen, file_named(*name));
  order->files[order->count++] = file;
}

// Each of `all` comes after what it needs, and otherwise the last comes first. Destructors go the other way.
static struct scope starting_order(struct scope all, struct forklift_file **room) {
  struct forklift_file *files[n_loaded + 1];
  struct scope order = {0, room}, seen = {0, files};
  while (all.count) add_after_needs(&order, &seen, all.files[--all.count]);
  return order;
}

static void start_closure(struct forklift_file *root, const struct forklift_file *left_out) {
  struct forklift_file *files[n_loaded], *room[n_loaded];
  struct scope order = starting_order((struct scope){add_closure(files, 0, root), files}, room);
  for (size_t i = 0; i < order.count; i++) {
    struct forklift_file *file = order.files[i];
    if (file == left_out || file->state.is_started++) continue;
    if (file->first) run((uintptr_t)file->image + file->first);
    run_list(file, file->constructors);
  }
}

// The file to finish next, of those that are not `spared`.
static struct forklift_file *last_started(struct scope spared) {
  struct forklift_file *files[n_loaded + 1], *room[n_loaded + 1];
  struct scope all = {0, files};
  EACH_LOADED(file) files[all.count++] = file;
  for (struct scope order = starting_order(all, room); order.count--;)
    if (!room[order.count]->state.is_finished && is_outside(room[order.count], spared)) return room[order.count];
  return 0;
}

// A destructor may open or close a file.
static void finish_all_but(struct scope spared) {
  for (struct forklift_file *file; (file = last_started(spared));) {
    file->state.is_finished = 1;
    if (!file->state.is_started) continue;
    for (int64_t offset = file->destructors.end; offset > file->destructors.start;) run(*(uintptr_t *)(file->image + (offset -= 8)));
    if (file->last) run((uintptr_t)file->image + file->last);
  }
}

static void finish_all(void) { finish_all_but((struct scope){0}); }

// It can then be loaded afresh, even if others keep its bundle.
static void unload(struct forklift_file *file) {
  struct forklift_file **link = &loaded;
  while (*link != file) link = &(*link)->state.next;
  __atomic_store_n(link, file->state.next, __ATOMIC_RELEASE), n_loaded--;
  forget_entries();
  protect(file, (struct span){0, file->size}, PROT_READ | PROT_WRITE);
  memset(file->image, 0, file->size);
  struct state state = file->state;
  file->state = (struct state){0};
  if (state.handle) free((void *)state.path), dlclose(state.handle);
}

static void unload_unused(void) {
  struct forklift_file *files[n_loaded + 1];
  struct scope used = {0, files};
  EACH_LOADED(file) if (file->state.n_opens || file->state.is_pinned || file->stays) used.count = add_closure(files, used.count, file);
  finish_all_but(used);
  for (struct forklift_file *file = loaded, *next; file; file = next) {
    next = file->state.next;
    if (file->state.is_finished && is_outside(file, used)) unload(file);
  }
}

static void make_global(struct forklift_file *root) {
  struct forklift_file *files[n_loaded];
  for (size_t i = 0, count = add_closure(files, 0, root); i < count; i++) files[i]->state.global_rank = files[i]->state.global_rank ?: ++last_rank;
}

// A library that is opened by its path may have been loaded as another's need.
static struct forklift_file *same_as(struct forklift_file *file, int is_root) {
  if (!is_root) return file_named(file->name);
  EACH_LOADED(other) if (other == file || (is_port_of(other, file->checksum, file->file_bytes) && other->state.opener != other)) return other;
  return 0;
}

// Loads those of its files that are new, and opens the first. No constructor runs yet. Returns what is wrong, if anything is.
static const char *load_bundle(const struct forklift_bundle *bundle, const char *path, int flags, struct forklift_file **root) {
  struct forklift_file *first = *bundle->first, *files[bundle->end - bundle->first], **link = &loaded;
  if (first->format != FILE_FORMAT || first->machine != forklift_source.elf_machine)
    forklift_fail("%s was ported from another ISA than the files before it, or by another version", path ?: first->name);
  struct scope fresh = {0, files};
  while (*link) link = &(*link)->state.next;
  if (!(*root = same_as(first, 1))) {
    *root = first;
    for (struct forklift_file *const *next = bundle->first; next < bundle->end; next++) {
      if (*next != first && same_as(*next, 0)) continue;
      struct forklift_file *file = files[fresh.count++] = *next;
      file->state = (struct state){.opener = first, .handle = path ? dlopen(path, RTLD_LAZY) : 0, .path = path ? strdup(path) : 0};
      fill(file);
      __atomic_store_n(link, file, __ATOMIC_RELEASE), link = &file->state.next, n_loaded++;
    }
  }
  const char *fault = bind_all(fresh, *root, flags);
  if (fault) return unload_unused(), fault;
  for (size_t i = 0; i < fresh.count; i++) seal(files[i]);
  (*root)->state.n_opens++;
  if (flags & RTLD_GLOBAL) make_global(*root);
  return 0;
}

// These are what configs/bundle.c calls. The first comes before the C library has set its variables.
void forklift_load_program(const struct forklift_bundle *bundle, int count, char **words, char **environment) {
  struct forklift_file *program;
  arguments.count = count, arguments.words = words;
  choose_stack_guard();
  const char *fault = load_bundle(bundle, 0, RTLD_GLOBAL, &program);
  if (fault) forklift_fail("%s", fault);
  for (int64_t offset = program->earliest.start; offset < program->earliest.end; offset += 8)
    ((routine *)forklift_entry(*(uintptr_t *)(program->image + offset)))(count, words, environment);
}

// Exit handlers that the libraries have registered by then run after the destructors, as they would have.
void forklift_start_program(void) {
  pthread_atfork(0, 0, renew_lock);
  start_closure(loaded, loaded);
  atexit(finish_all);
  start_closure(loaded, 0);
}

void forklift_open_library(const struct forklift_bundle *bundle, int count, char **words) {
  struct forklift_file *library;
  lock_loader();
  arguments.count = count, arguments.words = words;
  const char *fault = load_bundle(bundle, 0, 0, &library);
  if (fault) forklift_fail("%s", fault);
  pthread_atfork(0, 0, renew_lock);
  start_closure(library, 0);
  unlock_loader();
}

// Other threads may still be running as the process exits, so the images stay as they are.
void forklift_close_library(const struct forklift_bundle *bundle) {
  lock_loader();
  struct forklift_file *files[n_loaded + 1];
  struct scope others = {0, files};
  EACH_LOADED(file) if (file->state.opener != *bundle->first) files[others.count++] = file;
  finish_all_but(others);
  unlock_loader();
}
