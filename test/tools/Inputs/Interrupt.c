// Preloaded into a tool, sends it the signal numbered $QDQ_SIGNAL just before
// its change to a folder that is numbered $QDQ_STEP, counting from 0.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void step(void) {
  static int count;
  if (count++ == atoi(getenv("QDQ_STEP")))
    raise(atoi(getenv("QDQ_SIGNAL")));
}

#define STEP_THEN(name, ...)                                                   \
  (step(), ((__typeof__(&name))dlsym(RTLD_NEXT, #name))(__VA_ARGS__))

int mkdir(const char *path, mode_t mode) {
  return STEP_THEN(mkdir, path, mode);
}

int rename(const char *from, const char *to) {
  return STEP_THEN(rename, from, to);
}

int renameat2(int fromFolder, const char *from, int toFolder, const char *to,
              unsigned flags) {
  return STEP_THEN(renameat2, fromFolder, from, toFolder, to, flags);
}
