#include "shapes.h"

int n_calls = 10;
static float halve(float x, int by, unsigned char extra) { return x / 2 + by + extra; }

point turn(point p, float k) { return n_calls++, (point){-p.y * k, p.x * k}; }
tally add(tally t, label l, either e) { return (tally){t.weight + l.size + e.real + observe((point){1, 2}, -1u).weight, t.count + l.tag}; }
triangle stretch(triangle t, point p) { return (triangle){{t.corner[2] * p.x, t.corner[0] * p.y, t.corner[1]}}; }
record rotate(int by, record r, name n) {
  record turned;
  for (int i = 0; i < 5; i++) turned.words[i] = r.words[(i + by) % 5] + n.bytes[2 * i + 2];
  return turned;
}
long crowd(long a, long b, long c, long d, long e, long f, long g, name n, tally t, double h, double i, double j, double k, double l,
           double m, double o, point p, short s) {
  return a + b + c + d + e + 2 * f + 3 * g + n.bytes[0] * n.bytes[10] + t.weight * t.count + h + i + j + k + l + 2 * m + 3 * o + p.x * p.y * s;
}
char next(char c, signed char by) { return c + by / 2; }
__int128 square(int by, __int128 n) { return n * n + by; }
float apply(scaler *how, int by) { return how ? how(3, by, 200) + 1 : 0; }
scaler *choose(scaler *given, int keeps) { return keeps ? given : halve; }
long measure(const object *o) { return o->size(o->self) + 1; }
