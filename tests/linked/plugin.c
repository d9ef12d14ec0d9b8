// It needs a library that its host does not, and symbols that only its host has.
void host_say(const char *);
int depth(void);
extern int host_count;
static int calls;
__thread int turns = 10;
int next(void) { return turns++, ++calls + host_count + depth(); }
__attribute__((constructor)) static void arrive(void) { host_say("arrives"); }
__attribute__((destructor)) static void leave(void) { host_say("leaves"); }
