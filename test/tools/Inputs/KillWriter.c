// Preloaded, this kills the process halfway through a large write to the cache.

#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void *data, size_t size) {
  char link[64], path[4096] = "";
  snprintf(link, sizeof(link), "/proc/self/fd/%d", file);
  if (size > 65536 && readlink(link, path, sizeof(path) - 1) > 0 &&
      strstr(path, "/llvmcache-")) {
    syscall(SYS_write, file, data, size / 2);
    raise(SIGKILL);
  }
  return syscall(SYS_write, file, data, size);
}
