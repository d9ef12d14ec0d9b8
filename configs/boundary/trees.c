// fts. Each of the library's entries has a twin in the source's layout, which hangs from its fts_pointer.
#include "boundary.h"
#include <search.h>

// The source's struct stat lies before this, and its entry after.
struct twin { struct twin *next, *previous; FTSENT *native; void *memory; };
typedef int order(const void *, const void *);
struct walk { FTS shown, *native; order *compare; struct twin twins, *last_read; };

// For the comparison, which the library calls with nothing else.
static __thread struct walk *current_walk;

// Up to fts_nlink an entry is the same on every ISA.
static FTSENT *entry_of(struct twin *twin) { return (FTSENT *)(twin + 1); }
static struct twin *twin_of(void *entry) { return (struct twin *)entry - 1; }

static struct twin *new_twin(struct walk *walk, FTSENT *native) {
  size_t name = forklift_source.entry_name.offset;
  char *memory = calloc(1, forklift_source.stat_size + sizeof(struct twin) + name + native->fts_namelen + 8);
  if (!memory) forklift_stop("walking a tree with no memory left");
  struct twin *twin = (struct twin *)(memory + forklift_source.stat_size);
  twin->native = native, twin->memory = memory;
  insque(twin, &walk->twins);
  return twin;
}

static void free_twin(struct twin *twin) { remque(twin), free(twin->memory); }

// Brings the twins of `native` and of the folders above it up to date. The program keeps its own two fields.
static FTSENT *shown(struct walk *walk, FTSENT *native) {
  struct twin *twin = native->fts_pointer ?: (native->fts_pointer = new_twin(walk, native));
  FTSENT *entry = entry_of(twin);
  size_t first = offsetof(FTSENT, fts_accpath);
  memcpy((char *)entry + first, (char *)native + first, offsetof(FTSENT, fts_nlink) - first);
  copy_fields(entry, forklift_source.entry, native, forklift_target.entry, COUNT(forklift_target.entry));
  char *name = memcpy((char *)entry + forklift_source.entry_name.offset, native->fts_name, native->fts_namelen);
  name[native->fts_namelen] = 0;
  memcpy((char *)entry + forklift_source.entry_stat.offset, &twin->memory, sizeof twin->memory);
  if (!(walk->shown.fts_options & FTS_NOSTAT))
    copy_fields(twin->memory, forklift_source.stat, native->fts_statp, forklift_target.stat, COUNT(forklift_target.stat));
  if (native->fts_level == FTS_ROOTPARENTLEVEL) return entry;
  entry->fts_parent = shown(walk, native->fts_parent);
  if (native->fts_info == FTS_DC) entry->fts_cycle = entry_of(native->fts_cycle->fts_pointer);
  return entry;
}

static int compare_twins(const FTSENT **a, const FTSENT **b) {
  struct walk *walk = current_walk;
  FTSENT *first = shown(walk, (FTSENT *)*a), *second = shown(walk, (FTSENT *)*b);
  int result = walk->compare(&first, &second);
  current_walk = walk;
  return result;
}

static void free_walk(struct walk *walk) {
  while (walk->twins.next) free_twin(walk->twins.next);
  free(walk);
}

static void *open_walk(char *const *roots, int options, order *compare) {
  struct walk *walk = current_walk = malloc(sizeof *walk);
  if (!walk) return 0;
  *walk = (struct walk){.shown.fts_options = options, .compare = compare};
  if ((walk->native = fts_open(roots, options, compare ? compare_twins : 0))) return walk;
  free_walk(walk);
  return 0;
}

// The library frees an entry as it moves on, unless that is to the entry's children.
static void *read_walk(struct walk *walk) {
  FTSENT *native = fts_read((current_walk = walk)->native);
  if (!native) return 0;
  FTSENT *entry = walk->shown.fts_cur = shown(walk, native);
  struct twin *last = walk->last_read;
  if (last && last != twin_of(entry) && last != twin_of(entry->fts_parent)) free_twin(last);
  walk->last_read = twin_of(entry);
  return entry;
}

static void *list_children(struct walk *walk, int options) {
  FTSENT *first = 0, **link = &first;
  for (FTSENT *native = fts_children((current_walk = walk)->native, options); native; native = native->fts_link)
    *link = shown(walk, native), link = &(*link)->fts_link;
  *link = 0;
  return first;
}

static int close_walk(struct walk *walk) {
  int status = fts_close(walk->native);
  free_walk(walk);
  return status;
}

BOTH_NAMES(void *, fts, _open, (char *const *roots, int options, order *compare), return open_walk(roots, options, compare))
BOTH_NAMES(void *, fts, _read, (void *walk), return read_walk(walk))
BOTH_NAMES(void *, fts, _children, (void *walk, int options), return list_children(walk, options))
BOTH_NAMES(int, fts, _set, (void *walk, void *entry, int what), return fts_set(((struct walk *)walk)->native, twin_of(entry)->native, what))
BOTH_NAMES(int, fts, _close, (void *walk), return close_walk(walk))
