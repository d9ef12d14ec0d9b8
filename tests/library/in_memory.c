// Functions whose IR has locals, or structs passed by value.
typedef struct { long payload; int tag; } Small;
typedef struct { long a, b, c; } Large;

Small make(void *context, long payload), raise_error(const char *format, ...);
int consume(void *context, Small value), fetch(int *into);
void fill(long *count, char *text, int length);

Small passed_on(void *context, long x) { return make(context, x + 100); }
Small built(long x) { return x > 9 ? (Small){x * 3, 4} : raise_error("%ld", x); }
int taken_apart(void *context) {
    Small value = make(context, 5);
    return value.tag == 20 ? 0 : consume(context, value);
}
int out_parameter(int *p) {
    int x = *p;
    return fetch(&x) ? -1 : x + p[3];
}
long two_locals(int length) {
    long count = 7;
    char text[40];
    fill(&count, text, length);
    return count + text[1];
}
long summed(Large large) { return large.a + large.c; }
