// Functions that hand on arguments and results in registers that their own code never names.
struct quad { double a, b, c, d; };
struct pair { double a, b; };
typedef float lanes __attribute__((vector_size(16)));

#define MANY double a, double b, double c, double d, double e, double f, double g, double h, \
  long i, long j, long k, long l, long m, long n, long o, long p
#define ALL a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p

struct callbacks {
  double (*many)(MANY);
  struct quad (*quad)(double, double, double, double);
  struct pair (*pair)(double, double);
  lanes (*lanes)(lanes, lanes);
};
extern struct callbacks callbacks;
extern volatile long n_calls, mode;

double relay_many(MANY);
struct quad relay_quad(double, double, double, double), keep_quad(struct quad);
struct pair relay_pair(double, double);
lanes relay_lanes(lanes, lanes);
