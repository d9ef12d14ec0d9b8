// Parts of the C library that keep the program's stacks or functions: contexts, obstacks and argp. And wide formats.
#include <argp.h>
#include <obstack.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <wchar.h>

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

static ucontext_t outer, workers[2];

static void work(int own, int step) {
  for (double total = 0; total > -9; total += step) {
    printf("%d:%g ", own, total);
    swapcontext(&workers[own], &workers[!own]);
  }
}

static void take_turns(void) {
  static char stacks[2][32 << 10];
  for (int i = 0; i < 2; i++) {
    getcontext(&workers[i]);
    workers[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]}, workers[i].uc_link = &outer;
    makecontext(&workers[i], (void (*)(void))work, 2, i, -3 - i);
  }
  swapcontext(&outer, &workers[0]);
  volatile int n_rounds = 0;
  printf("%d", getcontext(&outer));
  if (++n_rounds < 3) setcontext(&outer);
  puts("");
}

static error_t parse_level(int key, char *value, struct argp_state *state) { return key == -5 ? printf("level %s ", value), 0 : ARGP_ERR_UNKNOWN; }

static error_t parse(int key, char *value, struct argp_state *state) {
  if (key == ARGP_KEY_ARG) argp_failure(state, 0, 0, "%s at %.1f", value, 1.5 * state->next);
  return key == 'v' ? ++*(int *)state->input, 0 : key == ARGP_KEY_ARG ? 0 : ARGP_ERR_UNKNOWN;
}

int main(void) {
  take_turns();

  struct obstack pile;
  obstack_init(&pile);
  for (int i = 0; i < 3000; i++) obstack_printf(&pile, "%d%.0f", i, i / 2.);
  printf("%d\n", (int)obstack_object_size(&pile));
  obstack_free(&pile, 0);

  struct argp level = {(struct argp_option[]){{"level", -5, "N", 0, "How far"}, {0}}, parse_level};
  struct argp whole = {(struct argp_option[]){{"verbose", 'v'}, {0}}, parse, "FILE", 0, (struct argp_child[]){{&level}, {0}}};
  int verbosity = 0;
  argp_parse(&whole, 5, (char *[]){"tool", "-vv", "--level", "4", "notes", 0}, 0, 0, &verbosity);
  printf("%d\n", verbosity);
  argp_help(&whole, stdout, ARGP_HELP_USAGE, "tool");

  wchar_t line[64];
  double number;
  swprintf(line, 64, L"%.2f %d %ls", 0.25, -3, L"wide");
  printf("%ls %d", line, swscanf(line, L"%lf", &number));
  printf(" %g\n", number);
}
