// A walk sorts by what stat gives, lists children, skips a folder, and keeps sums in the entries above.
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
static int by_size_then_name(const FTSENT **a, const FTSENT **b) {
  int is_file = (*a)->fts_info == FTS_F && (*b)->fts_info == FTS_F;
  return is_file ? (*b)->fts_statp->st_size - (*a)->fts_statp->st_size : strcmp((*a)->fts_name, (*b)->fts_name);
}
int main(void) {
  system("rm -rf t; mkdir -p t/a/deep t/skipped/x; echo 1 >t/a/f; echo 1234 >t/a/g; echo 12 >t/a/deep/h; ln -s .. t/a/deep/up");
  FTS *walk = fts_open((char *[]){"./t", 0}, FTS_LOGICAL, by_size_then_name);
  for (FTSENT *entry; (entry = fts_read(walk));) {
    if (!strcmp(entry->fts_name, "skipped") && entry->fts_info == FTS_D) fts_set(walk, entry, FTS_SKIP);
    else if (entry->fts_info == FTS_D)
      for (FTSENT *child = fts_children(walk, 0); child; child = child->fts_link) printf("[%s]", child->fts_name);
    if (entry->fts_info == FTS_F) entry->fts_number = entry->fts_statp->st_size;
    if (entry->fts_info != FTS_D) entry->fts_parent->fts_number += entry->fts_number;
    printf("%s %d %d %ld %s\n", entry->fts_path, entry->fts_level, entry->fts_info, entry->fts_number, entry->fts_info == FTS_DC ? entry->fts_cycle->fts_name : "");
  }
  system("rm -rf t");
  return fts_close(walk);
}
