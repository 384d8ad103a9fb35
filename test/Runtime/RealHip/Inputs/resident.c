//===- resident.c - Says whether the host keeps the weights too -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Usage: resident BUNDLE, or resident MODEL TARGET. Loads it on the GPU, and
// keeps the bundle, as a Python session does. Then prints how much is in memory
// of each file of 16 MiB or more that it maps from the current folder.

#include <QDQ-c/Compiler.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void check(QDQError *error) {
  if (!error)
    return;
  printf("error: %s\n", qdqErrorGetMessage(error));
  exit(1);
}

static void printMappings(void) {
  char line[4096], folder[4096];
  FILE *mappings = fopen("/proc/self/smaps", "r");
  if (!mappings || !getcwd(folder, sizeof(folder)))
    exit(1);
  int isOurs = 0;
  long size = 0, resident;
  while (fgets(line, sizeof(line), mappings)) {
    isOurs |= strstr(line, folder) != NULL;
    sscanf(line, "Size: %ld", &size);
    if (sscanf(line, "Rss: %ld", &resident) != 1)
      continue;
    if (isOurs && size >> 10 >= 16)
      printf("%ld of %ld MiB are resident\n", resident >> 10, size >> 10);
    isOurs = 0;
  }
  fclose(mappings);
}

int main(int argc, char **argv) {
  QDQBundle *bundle;
  if (argc == 2) {
    check(qdqBundleRead(argv[1], &bundle));
  } else {
    QDQJob *job;
    check(qdqJobCreateFromFile(argv[1], &job));
    check(qdqJobSetOption(job, "target", argv[2]));
    check(qdqJobCompile(job, &bundle));
    qdqJobDestroy(job);
  }
  QDQDeviceHandle *device;
  check(qdqDeviceOpen(QDQDeviceHip, qdqBundleGetTarget(bundle), /*gpu=*/-1,
                      /*threads=*/0, &device));
  QDQModel *model;
  check(qdqModelLoadBundle(bundle, device, &model));
  printMappings();
  qdqModelDestroy(model);
  qdqDeviceDestroy(device);
  qdqBundleDestroy(bundle);
  return 0;
}
