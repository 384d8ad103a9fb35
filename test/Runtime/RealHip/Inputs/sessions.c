//===- sessions.c - Sessions of the C API, on HIP -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Usage: sessions BUNDLE SCENARIO, with the bundle of ../sessions.test.

#include <QDQ-c/Runtime.h>

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kTableSize = 8, kMaxLength = 200, kThreads = 4 };

static QDQModel *model;

static void check(QDQError *error) {
  if (!error)
    return;
  fprintf(stderr, "error: %s\n", qdqErrorGetMessage(error));
  exit(1);
}

/// A session, and what its state should be.
typedef struct Runner {
  QDQSession *session;
  int32_t total;
  int32_t indices[kMaxLength], values[kMaxLength];
} Runner;

static Runner createRunner(void) {
  Runner runner = {0};
  check(qdqSessionCreate(model, &runner.session));
  return runner;
}

static void chooseIndices(Runner *runner, int64_t length, int seed) {
  for (int i = 0; i < length; ++i)
    runner->indices[i] = (seed + i * 3) % kTableSize;
}

static QDQError *run(Runner *runner, QDQInputBinding in, QDQOutputBinding out) {
  QDQInputBinding inputs[2] = {in};
  QDQOutputBinding outputs[2] = {out};
  return qdqSessionRun(runner->session, inputs, 2, outputs, 2);
}

static QDQError *runOnHost(Runner *runner, int64_t length) {
  return run(runner,
             (QDQInputBinding){NULL, runner->indices, length * 4, &length, 1},
             (QDQOutputBinding){NULL, runner->values, length * 4});
}

static void checkResults(Runner *runner, int64_t length) {
  for (int i = 0; i < length; ++i) {
    assert(runner->values[i] == 'a' + runner->indices[i]);
    runner->total += runner->values[i];
  }
  int32_t total;
  check(qdqSessionReadOutput(runner->session, 1, &total, sizeof(total)));
  assert(total == runner->total);
}

static void runAndCheck(Runner *runner, int64_t length, int seed) {
  chooseIndices(runner, length, seed);
  check(runOnHost(runner, length));
  checkResults(runner, length);
}

/// New values at one length, and then at a length that moves every buffer.
static void repeat(Runner *runner) {
  for (int i = 0; i < 20; ++i)
    runAndCheck(runner, i < 10 ? 5 : kMaxLength, i);
}

static void grow(Runner *runner) {
  for (int length = 1; length <= 20; ++length)
    runAndCheck(runner, length, length);
}

/// The bad index comes once the run has been recorded.
static void recover(Runner *runner) {
  for (int i = 0; i < 6; ++i)
    runAndCheck(runner, 5, i);
  runner->indices[3] = kTableSize;
  QDQError *error = runOnHost(runner, 5);
  assert(error);
  printf("refused: %s\n", qdqErrorGetMessage(error));
  qdqErrorDestroy(error);
  for (int i = 0; i < 3; ++i)
    runAndCheck(runner, 5, i);
}

/// More pairs of buffers than a session keeps graphs for, twice over.
static void useBuffers(Runner *runner) {
  enum { kPairs = 3, kRunsEach = 6 };
  const QDQDeviceHandle *device = qdqModelGetDeviceHandle(model);
  int64_t length = 7;
  QDQBuffer *buffers[2 * kPairs];
  for (int i = 0; i < 2 * kPairs; ++i)
    check(qdqBufferCreate(device, QDQTypeI32, &length, 1, &buffers[i]));
  for (int i = 0; i < 2 * kPairs * kRunsEach; ++i) {
    QDQBuffer **pair = buffers + i / kRunsEach % kPairs * 2;
    chooseIndices(runner, length, i);
    check(qdqBufferWrite(pair[0], runner->indices, length * 4));
    check(run(runner, (QDQInputBinding){pair[0]}, (QDQOutputBinding){pair[1]}));
    check(qdqBufferRead(pair[1], runner->values, length * 4));
    checkResults(runner, length);
  }
  for (int i = 0; i < 2 * kPairs; ++i)
    qdqBufferDestroy(buffers[i]);
}

/// The program uses HIP too, and each of its threads has a GPU of its own.
static void *runThread(void *argument) {
  void *hip = dlopen("libamdhip64.so.7", RTLD_NOW | RTLD_NOLOAD);
  int (*setDevice)(int) = dlsym(hip, "hipSetDevice");
  int (*getDevice)(int *) = dlsym(hip, "hipGetDevice");
  int own = (intptr_t)argument % 3, current;
  assert(setDevice(own) == 0);

  Runner runner = createRunner();
  repeat(&runner);
  recover(&runner);
  useBuffers(&runner);
  qdqSessionDestroy(runner.session);
  assert(getDevice(&current) == 0 && current == own);
  return NULL;
}

static void runThreads(void) {
  pthread_t threads[kThreads];
  for (intptr_t i = 0; i < kThreads; ++i)
    pthread_create(&threads[i], NULL, runThread, (void *)i);
  for (int i = 0; i < kThreads; ++i)
    pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
  assert(argc == 3);
  check(qdqModelLoad(argv[1], QDQDeviceHip, &model));
  Runner runner = createRunner();
  if (!strcmp(argv[2], "repeat"))
    repeat(&runner);
  else if (!strcmp(argv[2], "grow"))
    grow(&runner);
  else if (!strcmp(argv[2], "recover"))
    recover(&runner);
  else if (!strcmp(argv[2], "buffers"))
    useBuffers(&runner);
  else
    runThreads();
  qdqSessionDestroy(runner.session);
  qdqModelDestroy(model);
  return 0;
}
