// Text that compresses about as well as prose: made-up words, of which a few are common.
#include <stddef.h>

static void write_prose(char *text, size_t size) {
  unsigned long long state = 1;
  for (size_t at = 0; at < size;) {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    unsigned word = (unsigned)(state >> 50) >> (state >> 20) % 12;
    for (unsigned letters = (word + 1) * 2654435761u >> 4; letters > 40 && at < size; letters /= 19) text[at++] = 'a' + letters % 19;
    if (at < size) text[at++] = word % 13 ? ' ' : '\n';
  }
}
