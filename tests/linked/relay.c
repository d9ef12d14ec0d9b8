#include "relay.h"
#include <stdlib.h>

#define APART __attribute__((noinline)) static
// Keeps a call from becoming a jump.
#define COUNTED(call) ({ __auto_type result = (call); n_calls++; result; })

struct callbacks callbacks;
volatile long n_calls, mode;

APART void count(void) { n_calls++; }

APART double inner_many(MANY) {
  if (mode) c = -c, p += 3;
  return COUNTED(callbacks.many(ALL));
}
double relay_many(MANY) { return count(), COUNTED(inner_many(ALL)); }

APART struct quad inner_quad(double a, double b, double c, double d) { return COUNTED(callbacks.quad(a, b, c, d)); }
struct quad relay_quad(double a, double b, double c, double d) {
  struct quad found = inner_quad(a, b, c, d);
  if (mode) found.c += 1;
  return n_calls++, found;
}

struct quad keep_quad(struct quad given) {
  if (mode > 1) abort();
  return count(), given;
}

APART struct pair inner_pair(double a, double b) { return mode ? (struct pair){a, b} : callbacks.pair(a, b); }
struct pair relay_pair(double a, double b) { return COUNTED(inner_pair(a, b)); }

APART lanes inner_lanes(lanes a, lanes b) { return mode ? a : COUNTED(callbacks.lanes(a, b)); }
lanes relay_lanes(lanes a, lanes b) { return COUNTED(inner_lanes(a, b)); }
