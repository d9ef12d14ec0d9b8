// Binds one ported file's references to another's definitions, by the rules of glibc's loader.
#include "loader.h"
#include <dlfcn.h>

static struct forklift_file *file_named(const char *name) {
  EACH_LOADED(file) if (!strcmp(file->name, name) && !file->is_executable) return file;
  return 0;
}

static size_t add_once(struct forklift_file **files, size_t count, struct forklift_file *file) {
  for (size_t i = 0; i < count; i++)
    if (files[i] == file) return count;
  if (file) files[count++] = file;
  return count;
}

// Adds `root` and all that it needs, breadth first, and returns the new count.
static size_t add_closure(struct forklift_file **files, size_t count, struct forklift_file *root) {
  struct forklift_file *own[n_loaded + 1];
  size_t n_own = add_once(own, 0, root);
  for (size_t next = 0; next < n_own; next++) {
    count = add_once(files, count, own[next]);
    EACH(name, own[next]->needed) n_own = add_once(own, n_own, file_named(*name));
  }
  return count;
}

// Fills in the global scope, and returns its size.
static size_t add_global(struct forklift_file **files) {
  size_t count = 0;
  EACH_LOADED(file) {
    if (!file->state.global_rank) continue;
    size_t at = count++;
    for (; at > 0 && files[at - 1]->state.global_rank > file->state.global_rank; at--) files[at] = files[at - 1];
    files[at] = file;
  }
  return count;
}

static const struct definition *definition_in(const struct forklift_file *file, const char *name, const char *version, int flags) {
  const struct definition *all = file->definitions.items, *end = all + file->definitions.count, *next = all, *newest = 0;
  for (const struct definition *high = end; next < high;) {
    const struct definition *middle = next + (high - next) / 2;
    if (strcmp(file->image + middle->name.text, name) < 0) next = middle + 1;
    else high = middle;
  }
  for (; next < end && !strcmp(file->image + next->name.text, name); next++) {
    if (next->kind == STAND_IN && flags & FOR_CALL) continue;
    const char *offered = text_at(file, next->name.version);
    if (version ? (offered ? !strcmp(offered, version) : next->is_default) : next->is_oldest && !(offered && flags & FOR_DLSYM)) return next;
    if (!version && next->is_default) newest = next;
  }
  return newest;
}

static struct found look_up(struct scope scope, const char *name, const char *version, int flags) {
  for (size_t i = 0; i < scope.count; i++) {
    const struct definition *definition = definition_in(scope.files[i], name, version, flags);
    if (definition) return (struct found){scope.files[i], definition};
  }
  return (struct found){0};
}

static uintptr_t picked_by(const struct forklift_file *file, int64_t resolver) {
  uintptr_t (*resolve)(uint64_t, void *, void *) = forklift_entry((uintptr_t)file->image + resolver);
  return resolve(forklift_source.capabilities, 0, 0);
}

static uintptr_t address_of(struct found found) {
  switch (found.definition->kind) {
    case ABSOLUTE: return found.definition->value;
    case THREAD_LOCAL: return (uintptr_t)found.file->thread_data() + found.definition->value;
    case PICKED: return picked_by(found.file, found.definition->value);
    default: return (uintptr_t)found.file->image + found.definition->value;
  }
}

// The C library may already have set the variable, through the name that the port exports.
static void copy_native(char *to, const char *name, const struct binding *binding) {
  if (!strcmp(name, "__libc_single_threaded")) single_threaded = to;
  for (int64_t i = 0; i < binding->addend; i++)
    if (to[i]) return;
  const void *from = binding->converted ?: dlsym(RTLD_NEXT, name);
  if (!from) forklift_fail("the target's libraries have no `%s`", name);
  memcpy(to, from, binding->addend);
}

// Copies and resolvers need all else to be bound, so they come `is_late`. Returns what is wrong, if anything is.
static const char *bind_one(struct forklift_file *file, const struct binding *binding, struct scope scope, int is_now, int is_late) {
  const char *name = text_at(file, binding->name.text);
  char *field = file->image + binding->offset;
  int is_copy = binding->kind == COPY || binding->kind == COPY_OF_NATIVE;
  if (is_copy && !is_late) return 0;
  if (binding->kind == COPY_OF_NATIVE) return copy_native(field, name, binding), NULL;

  static const struct definition own_thread_data = {.kind = THREAD_LOCAL};
  struct found found = {file, &own_thread_data};
  if (is_copy) scope.files++, scope.count--;
  if (name) found = look_up(scope, name, text_at(file, binding->name.version), binding->kind == ADDRESS ? 0 : FOR_CALL);
  if (!found.file && !binding->is_weak && (is_now || binding->kind != CALL)) return complaint("%s: undefined symbol: %s", file->name, name);
  if (is_late != (is_copy || binding->kind == RESOLVED || (found.file && found.definition->kind == PICKED))) return 0;
  if (found.file && found.file != file && found.file->state.opener != file->state.opener) found.file->state.is_pinned = 1;

  uintptr_t value = binding->addend;
  switch (found.file ? binding->kind : CALL) {
    case ASSUMED:
      if (found.file == file) return 0;
      forklift_fail("%s replaces `%s` of %s; port the two with one command", found.file->name, name, file->name);
    case COPY:
      memcpy(field, (void *)address_of(found), binding->addend < found.definition->size ? binding->addend : found.definition->size);
      return 0;
    case RESOLVED: value = picked_by(file, binding->addend); break;
    case THREAD_MODULE: value = (uintptr_t)found.file; break;
    case THREAD_OFFSET: value += found.definition->value - file->thread_bias; break;
    case THREAD_POINTER_OFFSET:
      if (!found.file->has_static_thread_data && !found.file->state.opener->is_executable)
        forklift_fail("%s uses the thread-local `%s` of %s; port the two with one command", file->name, name, found.file->name);
      value += address_of(found) - (uintptr_t)file->thread_pointer();
      break;
    default:
      if (is_copy) return 0;
      // A function that is missing matters only if it is called. Its name then stands for it.
      value += found.file ? address_of(found) : binding->is_weak ? 0 : (uintptr_t)name;
  }
  memcpy(field, &value, sizeof value);
  return 0;
}

// `fresh` are the files that were loaded for `root`. Those that are needed go first.
static const char *bind_all(struct scope fresh, struct forklift_file *root, int flags) {
  struct forklift_file *files[2 * n_loaded];
  size_t count = flags & RTLD_DEEPBIND ? add_closure(files, 0, root) : 0;
  count += add_global(files + count);
  struct scope scope = {add_closure(files, count, root), files};
  for (int is_late = 0; is_late < 2; is_late++)
    for (size_t i = fresh.count; i-- > 0;)
      EACH(binding, fresh.files[i]->bindings) {
        const char *fault = bind_one(fresh.files[i], binding, scope, flags & RTLD_NOW || fresh.files[i]->binds_now, is_late);
        if (fault) return fault;
      }
  return 0;
}

struct thread_index { const struct forklift_file *file; int64_t offset; };

void *LINKED(__tls_get_addr)(const void *index) {
  const struct thread_index *variable = index;
  // An executable is always module 1, so its linker may have written that, with no relocation.
  const struct forklift_file *file = (uintptr_t)variable->file == 1 ? loaded : variable->file;
  return file->thread_data() + variable->offset + file->thread_bias;
}
