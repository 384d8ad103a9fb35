// Preloaded into a tool, sends it the signal numbered $QDQ_SIGNAL just as it
// has written a bundle's weights.

#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int rename(const char *from, const char *to) {
  if (strstr(to, "weights.bin"))
    kill(getpid(), atoi(getenv("QDQ_SIGNAL")));
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
