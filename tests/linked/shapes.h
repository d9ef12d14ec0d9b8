// What crosses between a program and a library that are ported apart, with no header for forklift.
#include <stdarg.h>
struct pair { long a, b; };
struct mixed { double x; long n; };
struct quad { float a, b, c, d; };
struct large { long words[6]; };
typedef int lanes __attribute__((vector_size(16)));

struct pair swapped(struct pair), same_pair(struct pair), either_pair(struct pair, int);
struct mixed scaled(struct mixed, double);
struct quad same_quad(struct quad);
struct large counted(long), forwarded(long);
long total(struct large, int), many(long, long, long, long, long, long, long, long, long, long);
double mean(int, ...);
lanes doubled(lanes), same_lanes(lanes), through(lanes (*)(lanes), lanes);
double weigh(double (*)(double, float, long), double, float, long);
int compare(const void *, const void *), hook(void), call_hook(void), picked(void), bump(void);
void (*releaser(void))(void *);
_Noreturn void give_up(int);
extern int shared, table[4];
extern const char *const words[];
extern __thread int theirs, ours;
