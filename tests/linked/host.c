// Opens plug-ins by path and by name, closes one and opens it afresh, and asks for what is not there.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
int host_count;
void host_say(const char *what) { printf("%d %s\n", ++host_count, what); }

int main(int argc, char **argv) {
  for (int round = 0; round < 2; round++) {
    void *plugin = dlopen("./plugin.so", RTLD_NOW), *again = dlopen("plugin.so", RTLD_LAZY);
    int (*next)(void) = dlsym(plugin, "next"), (*depth)(void) = dlsym(plugin, "depth"), (*old)(void) = dlvsym(plugin, "depth", "BASE_1");
    int first = next(), second = next();
    Dl_info info;
    dladdr(next, &info);
    printf("%d %d %d %d %d %s\n", plugin == again, first, second, depth(), old(), info.dli_sname);
    printf("%d %d\n", dlsym(RTLD_DEFAULT, "next") != 0, *(int *)dlsym(plugin, "turns"));
    dlclose(again), host_say("closed once"), dlclose(plugin), host_say("closed twice");
  }
  printf("%d", !dlopen("./missing.so", RTLD_NOW)), printf(" %s\n", dlerror()), printf("%d\n", !dlerror());
  size_t (*length)(const char *) = dlsym(RTLD_NEXT, "strlen");
  double (*root)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "sqrt");
  printf("%zu %g %d\n", length("four"), root(6.25), dlsym(dlopen(0, RTLD_NOW), "host_say") == host_say);
  dlopen("./plugin.so", RTLD_NOW | RTLD_GLOBAL);
  printf("%d\n", dlsym(RTLD_DEFAULT, "next") != 0);
}
