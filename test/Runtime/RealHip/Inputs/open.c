//===- open.c - Says which device the C API opens -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Usage: open GPU [TARGET], as qdqDeviceOpen takes them.

#include <QDQ-c/Runtime.h>

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  QDQDeviceHandle *device;
  QDQError *error = qdqDeviceOpen(QDQDeviceAuto, argv[2], atoi(argv[1]),
                                  /*threads=*/0, &device);
  if (error) {
    printf("error: %s\n", qdqErrorGetMessage(error));
    qdqErrorDestroy(error);
    return 1;
  }
  if (qdqDeviceGetNote(device))
    printf("note: %s\n", qdqDeviceGetNote(device));
  printf("device: %s\n", qdqDeviceGetTarget(device));
  qdqDeviceDestroy(device);
  return 0;
}
