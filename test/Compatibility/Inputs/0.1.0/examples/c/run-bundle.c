//===- run-bundle.c - Runs a bundle from C --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Usage: run-bundle BUNDLE FILE..., with the raw bytes of one input in each
// file. It prints the first values of each output.

#include <QDQ-c/Runtime.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMaxPrinted = 10 };

static void check(QDQError *error) {
  if (!error)
    return;
  fprintf(stderr, "error: %s\n", qdqErrorGetMessage(error));
  qdqErrorDestroy(error);
  exit(1);
}

/// Never null, even for an empty tensor.
static void *allocate(size_t size) {
  void *memory = malloc(size + 1);
  if (!memory) {
    fputs("error: out of memory\n", stderr);
    exit(1);
  }
  return memory;
}

static QDQInput readInput(const QDQTensorInfo *info, const char *path) {
  void *data = allocate(info->byteSize);
  FILE *file = fopen(path, "rb");
  if (!file) {
    perror(path);
    exit(1);
  }
  if (fread(data, 1, info->byteSize, file) != info->byteSize ||
      fgetc(file) != EOF) {
    fprintf(stderr, "error: expected %s to hold the %zu bytes of '%s'\n", path,
            info->byteSize, info->name);
    exit(1);
  }
  fclose(file);
  return (QDQInput){data, info->byteSize};
}

static void printOutput(const QDQTensorInfo *info, const void *data) {
  size_t count = 1;
  printf("%s: ", info->name);
  for (size_t axis = 0; axis < info->rank; ++axis) {
    printf("%" PRId64 "x", info->shape[axis]);
    count *= info->shape[axis];
  }
  printf("%s =", info->elementTypeName);

  for (size_t i = 0; i < count && i < kMaxPrinted; ++i) {
    if (info->elementType == QDQTypeF32)
      printf(" %g", ((const float *)data)[i]);
    else if (info->elementType == QDQTypeI64)
      printf(" %" PRId64, ((const int64_t *)data)[i]);
    else if (info->elementType == QDQTypeU4)
      printf(" %d", ((const uint8_t *)data)[i / 2] >> (i % 2 * 4) & 15);
    else
      printf(" ?");
  }
  puts(count > kMaxPrinted ? " ..." : "");
}

int main(int argc, char **argv) {
  if (argc < 2) {
    fputs("usage: run-bundle BUNDLE FILE...\n", stderr);
    return 1;
  }
  QDQModel *model;
  check(qdqModelLoad(argv[1], QDQDeviceAuto, &model));

  size_t numInputs = qdqModelGetNumInputs(model);
  if (numInputs != (size_t)argc - 2) {
    fprintf(stderr, "error: expected %zu input files\n", numInputs);
    return 1;
  }
  QDQInput *inputs = allocate(numInputs * sizeof(QDQInput));
  for (size_t i = 0; i < numInputs; ++i)
    inputs[i] = readInput(qdqModelGetInput(model, i), argv[2 + i]);

  size_t numOutputs = qdqModelGetNumOutputs(model);
  QDQOutput *outputs = allocate(numOutputs * sizeof(QDQOutput));
  for (size_t i = 0; i < numOutputs; ++i) {
    size_t size = qdqModelGetOutput(model, i)->byteSize;
    outputs[i] = (QDQOutput){allocate(size), size};
  }

  check(qdqModelRun(model, inputs, numInputs, outputs, numOutputs));

  for (size_t i = 0; i < numOutputs; ++i) {
    printOutput(qdqModelGetOutput(model, i), outputs[i].data);
    free(outputs[i].data);
  }
  for (size_t i = 0; i < numInputs; ++i)
    free((void *)inputs[i].data);
  free(outputs);
  free(inputs);
  qdqModelDestroy(model);
  return 0;
}
