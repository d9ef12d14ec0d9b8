// Has the auxiliary vector describe the source's executable and processor, before the program's first instruction.
#include "kernel.h"
#include <malloc.h>

// The headers lie in the first page, if a segment holds them at all.
static const Elf64_Ehdr *own_header(void) {
  static const Elf64_Ehdr none;
  return memcmp(loaded->image, ELFMAG, SELFMAG) ? &none : (const void *)loaded->image;
}

static void describe(Elf64_auxv_t *entry) {
  const Elf64_Ehdr *header = own_header();
  uint64_t *value = &entry->a_un.a_val, image = (uintptr_t)loaded->image;
  switch (entry->a_type) {
    case AT_PHDR: *value = header->e_phnum ? image + header->e_phoff : 0; break;
    case AT_PHNUM: *value = header->e_phnum; break;
    case AT_ENTRY: *value = image - loaded->origin + header->e_entry; break;
    case AT_BASE: case AT_HWCAP2: *value = 0; break;
    case AT_HWCAP: *value = forklift_source.capabilities; break;
    case AT_PLATFORM:
      if (SOURCE_IS(EM_RISCV)) entry->a_type = AT_IGNORE;
      else *value = (uintptr_t)(SOURCE_IS(EM_X86_64) ? "x86_64" : "aarch64");
      break;
    case AT_PHENT: case AT_PAGESZ: case AT_FLAGS: case AT_UID: case AT_EUID: case AT_GID: case AT_EGID: case AT_CLKTCK:
    case AT_SECURE: case AT_RANDOM: case AT_EXECFN: break;
    // The rest are of the target's processor, and of a vDSO that the source could not call.
    default: entry->a_type = AT_IGNORE;
  }
}

void forklift_start_static(char **words) {
  if (!SOURCE_IS(EM_AARCH64) && getpagesize() != 4096) forklift_stop("a static executable on larger pages than its ISA ever has");
  // The target's library works this out from the vector once.
  sysconf(_SC_MINSIGSTKSZ);
  for (int lists = 2; lists > 0; words++) lists -= !*words;
  for (Elf64_auxv_t *entry = (void *)words; entry->a_type != AT_NULL; entry++) describe(entry);
  // The program break is the program's.
  mallopt(M_MMAP_THRESHOLD, 0), mallopt(M_TRIM_THRESHOLD, -1), mallopt(M_ARENA_MAX, 1);
  find_restorer();
}
