// Runs one instruction on many machine states. It knows nothing of any ISA: the signal handler
// copies each state in and out of the signal context, at offsets that forklift gives as macros
// (AREAS, IMAGE_SIZE, FILLER, CODE, CODE_SIZE). probe.rs is the other end of its standard streams.
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

enum { PAGE_WORDS = 512, MAX_PAGES = 4, MAX_STATES = 256, WINDOWS = 2, WINDOW_WORDS = 9, MAX_CHANGES = 10 };

static const struct { long through, offset, size; } areas[] = AREAS;

static struct { uint64_t n_states, length, read_only, pages[MAX_PAGES]; unsigned char code[16]; } batch;

static struct state {
  uint64_t pc;
  struct { uint64_t address, words[WINDOW_WORDS]; } windows[WINDOWS];
  unsigned char image[IMAGE_SIZE];
} states[MAX_STATES];

struct result {
  uint64_t signal, fault_address, n_changes;
  struct { uint64_t address, word; } changes[MAX_CHANGES];
  unsigned char image[IMAGE_SIZE];
};

// Sent whole, so that forklift wakes once for each batch. No results follow if the pages could not be mapped.
static struct { uint64_t mapped; struct result results[MAX_STATES]; } reply;

static uint64_t *pages[MAX_PAGES], shadows[MAX_PAGES][PAGE_WORDS];
static char *placed = (char *)CODE;
static uint64_t placed_length, current, ticks, started;

static void transfer(int sending, void *buffer, size_t size) {
  for (char *at = buffer, *end = at + size; at < end;) {
    ssize_t moved = sending ? write(1, at, end - at) : read(0, at, end - at);
    if (moved <= 0) _exit(0);
    at += moved;
  }
}

static void copy_image(unsigned char *image, char *context, int saving) {
  for (size_t i = 0; i < sizeof areas / sizeof *areas; image += areas[i++].size) {
    char *area = (areas[i].through < 0 ? context : *(char **)(context + areas[i].through)) + areas[i].offset;
    if (saving) memcpy(image, area, areas[i].size);
    else memcpy(area, image, areas[i].size);
  }
}

// Memory outside the windows; state.rs computes the same.
static uint64_t background(uint64_t address) { return (address ^ address >> 7) * 0x9e3779b97f4a7c15; }

static void put_word(uint64_t address, uint64_t word) {
  for (int p = 0; p < MAX_PAGES; p++) {
    uint64_t index = (address - (uint64_t)pages[p]) / 8;
    if (pages[p] && index < PAGE_WORDS) pages[p][index] = shadows[p][index] = word;
  }
}

static int map_pages(void) {
  int same = 1;
  for (int p = 0; p < MAX_PAGES; p++) same &= (uint64_t)pages[p] == batch.pages[p];
  if (same) return 1;
  for (int p = 0; p < MAX_PAGES; pages[p++] = 0)
    if (pages[p]) munmap(pages[p], sizeof *shadows);
  for (int p = 0; p < MAX_PAGES && batch.pages[p]; p++) {
    void *got = mmap((void *)batch.pages[p], sizeof *shadows, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if ((uint64_t)got != batch.pages[p]) return munmap(got, sizeof *shadows), 0;
    pages[p] = got;
    for (int i = 0; i < PAGE_WORDS; i++) pages[p][i] = shadows[p][i] = background(batch.pages[p] + 8 * i);
  }
  return 1;
}

static void protect_pages(int protection) {
  for (int p = 0; batch.read_only && p < MAX_PAGES && pages[p]; p++) mprotect(pages[p], sizeof *shadows, protection);
}

// An instruction runs with the code read-only. A store there would go unseen, and might then be run.
static void protect_code(int protection) { mprotect((void *)CODE, CODE_SIZE, PROT_READ | protection); }

static void load(struct state *state, void *context) {
  // New code is slow, since an emulator must translate it.
  int is_new = current == 0 && (placed_length != batch.length || memcmp(placed, batch.code, placed_length));
  if (is_new || (uint64_t)placed != state->pc) {
    protect_code(PROT_WRITE);
    memset(placed, FILLER, placed_length);
    __builtin___clear_cache(placed, placed + placed_length);
    placed_length = batch.length;
    placed = memcpy((char *)state->pc, batch.code, placed_length);
    __builtin___clear_cache(placed, placed + placed_length);
    protect_code(PROT_EXEC);
  }
  for (int w = 0; w < WINDOWS && state->windows[w].address; w++)
    for (int i = 0; i < WINDOW_WORDS; i++) put_word(state->windows[w].address + 8 * i, state->windows[w].words[i]);
  protect_pages(PROT_READ);
  copy_image(state->image, context, 0);
}

static void save(struct result *result, struct state *state, siginfo_t *info, void *context) {
  // A protection fault has no address to give, and is reported like a misaligned access.
  result->signal = info->si_signo == SIGSEGV && info->si_code == SI_KERNEL ? SIGBUS : info->si_signo;
  result->fault_address = (uint64_t)info->si_addr;
  result->n_changes = 0;
  copy_image(result->image, context, 1);
  protect_pages(PROT_READ | PROT_WRITE);
  for (int p = 0; p < MAX_PAGES && pages[p]; p++)
    for (uint64_t *word = pages[p], *shadow = shadows[p]; word < pages[p] + PAGE_WORDS; word++, shadow++) {
      if (*word == *shadow) continue;
      uint64_t n = result->n_changes++ % MAX_CHANGES;
      result->changes[n].address = (uint64_t)word;
      result->changes[n].word = *word;
      *word = *shadow = background((uint64_t)word);
    }
  for (int w = 0; w < WINDOWS && state->windows[w].address; w++)
    for (uint64_t i = 0, at = state->windows[w].address; i < WINDOW_WORDS; i++, at += 8) put_word(at, background(at));
}

static void on_signal(int signal, siginfo_t *info, void *context) {
  // Only a jump to itself outlasts several ticks of the timer.
  if (signal == SIGVTALRM && (!started || ++ticks < 4)) return;
  ticks = 0;
  if (started++) {
    save(&reply.results[current], &states[current], info, context);
    if (++current == batch.n_states) transfer(1, &reply, sizeof reply.mapped + current * sizeof *reply.results);
  } else {
    copy_image(reply.results->image, context, 1);
    transfer(1, reply.results->image, IMAGE_SIZE);
  }
  while (current == batch.n_states) {
    transfer(0, &batch, sizeof batch);
    transfer(0, states, batch.n_states * sizeof *states);
    reply.mapped = map_pages();
    if (reply.mapped) current = 0;
    else transfer(1, &reply, sizeof reply.mapped), current = batch.n_states;
  }
  load(&states[current], context);
}

int main(void) {
  static char stack[1 << 18];
  if (mmap(placed, CODE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != placed) return 1;
  memset(placed, FILLER, CODE_SIZE);
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigfillset(&action.sa_mask);
  const int signals[] = {SIGILL, SIGTRAP, SIGSEGV, SIGBUS, SIGFPE, SIGVTALRM};
  for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) sigaction(signals[i], &action, 0);
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 4000}, {0, 4000}}, 0);
  // A fault, not raise(): the context must not be one from the middle of a system call.
  __builtin_trap();
}
