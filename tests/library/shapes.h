// A library that passes each kind of value, in both directions.
typedef struct { float x, y; } point;
typedef struct { double weight; int count; } tally;
typedef struct { char tag; float size; } label;
typedef struct { double corner[3]; } triangle;
typedef struct { long words[5]; } record;
typedef union { double real; long whole; } either;
typedef struct { char bytes[11]; } name;
typedef struct { void *self; long (*size)(void *); } object;
typedef float scaler(float, int, unsigned char);

extern int n_calls;
point turn(point, float);
tally add(tally, label, either);
triangle stretch(triangle, point);
record rotate(int, record, name);
long crowd(long, long, long, long, long, long, long, name, tally, double, double, double, double, double, double, double, point, short);
char next(char, signed char);
__int128 square(int, __int128);
float apply(scaler *, int);
scaler *choose(scaler *, int);
long measure(const object *);
// The caller defines this.
tally observe(point, unsigned);
