// Functions small enough for the function unit, and one that is not for it.
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((weak))

struct node {
    struct node *next;
    int value, flags;
    double weight;
};

int total;

APART int add(int a, int b) { return a + b; }
APART int value_of(struct node *n) { return n->value; }
APART void set_flags(struct node *n, int flags) { n->flags = flags; }
APART int is_less(int a, int b) { return a < b; }
APART int next_value(struct node *n) { return n->next ? value_of(n->next) : -1; }
APART double scaled(double x, double y) { return x * y; }
APART void count(int by) { total += by; }
APART int is_lower(unsigned char c) { return c >= 'a' && c <= 'z'; }
APART unsigned mixed(unsigned h) { return h ^ 0x9e3779b9; }

APART long length(struct node *n) {
    long count = 0;
    for (; n; n = n->next) count++;
    return count;
}

APART int parsed(const char *text) {
    char *end;
    return strtol(text, &end, 10) + *end;
}

APART int doubled(int (*combine)(int, int), int a) { return combine(a, a); }

int main(void) {
    struct node last = {NULL, -7, 0, 1.5}, first = {&last, 3, 0, 2};
    set_flags(&first, 0x1234);
    count(5);
    count(add(-9, 2));
    printf("%d %d %d %d\n", total, first.flags, next_value(&first), next_value(&last));
    printf("%d %d %d %d\n", is_less(-1, 1), is_less(2, 1), is_lower('q'), is_lower(200));
    printf("%g %u %ld %d\n", scaled(first.weight, last.weight), mixed(77), length(&first), parsed("12x"));
    printf("%d\n", doubled(add, 21));
    return 0;
}
