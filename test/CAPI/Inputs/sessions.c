//===- sessions.c - Eight threads run one model ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Usage: sessions BUNDLE INPUT OUTPUT, for a model with one f32 input. The
// files hold the raw bytes of that input and of the first output.
//
// Each thread has a session, and the input rotated by its number. It must get
// what one session gets with no other running.

#include <QDQ-c/Runtime.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kThreads = 8, kRuns = 5, kMaxOutputs = 8 };

static QDQModel *model;
static size_t inputSize, outputSize;
static pthread_barrier_t barrier;
static atomic_int wrongRuns, refusedRuns;

typedef struct {
  QDQSession *session;
  char *input, *expected;
} Job;

static void check(QDQError *error) {
  if (!error)
    return;
  fprintf(stderr, "error: %s\n", qdqErrorGetMessage(error));
  exit(1);
}

static QDQError *run(QDQSession *session, const char *input, char *output) {
  QDQInputBinding inputs[] = {{.data = input, .byteSize = inputSize}};
  QDQOutputBinding outputs[kMaxOutputs] = {
      {.data = output, .capacity = outputSize}};
  return qdqSessionRun(session, inputs, 1, outputs,
                       qdqModelGetNumOutputs(model));
}

static void *runOwnSession(void *argument) {
  Job *job = argument;
  char *output = malloc(outputSize);
  check(qdqSessionCreate(model, &job->session));
  pthread_barrier_wait(&barrier);
  for (int round = 0; round < kRuns; ++round) {
    check(run(job->session, job->input, output));
    wrongRuns += memcmp(output, job->expected, outputSize) != 0;
  }
  free(output);
  return NULL;
}

/// Goes on until some thread has found the session busy.
static void *runSharedSession(void *argument) {
  Job *job = argument;
  char *output = malloc(outputSize);
  while (!refusedRuns) {
    QDQError *error = run(job->session, job->input, output);
    if (!error)
      wrongRuns += memcmp(output, job->expected, outputSize) != 0;
    else if (strstr(qdqErrorGetMessage(error), "in use by another thread"))
      ++refusedRuns;
    else
      check(error);
    qdqErrorDestroy(error);
  }
  free(output);
  return NULL;
}

static void runThreads(void *(*body)(void *), Job *jobs) {
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; ++i)
    pthread_create(&threads[i], NULL, body, &jobs[i]);
  for (int i = 0; i < kThreads; ++i)
    pthread_join(threads[i], NULL);
}

static int countWeightMappings(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  int count = 0;
  for (char line[8192]; fgets(line, sizeof(line), maps);)
    count += strstr(line, "/weights.bin") != NULL;
  fclose(maps);
  return count;
}

int main(int argc, char **argv) {
  QDQDeviceHandle *device;
  check(qdqDeviceOpen(QDQDeviceCpu, NULL, -1, 3, &device));
  check(qdqModelLoadOnDevice(argv[1], device, &model));
  inputSize = qdqModelGetInput(model, 0)->byteSize;
  outputSize = qdqModelGetOutput(model, 0)->byteSize;

  char *twice = malloc(2 * inputSize);
  FILE *file = fopen(argv[2], "rb");
  if (fread(twice, 1, inputSize, file) != inputSize)
    return 1;
  fclose(file);
  memcpy(twice + inputSize, twice, inputSize);

  QDQSession *alone;
  check(qdqSessionCreate(model, &alone));
  Job jobs[kThreads];
  for (int i = 0; i < kThreads; ++i) {
    jobs[i] = (Job){NULL, twice + i * sizeof(float), malloc(outputSize)};
    check(run(alone, jobs[i].input, jobs[i].expected));
  }
  file = fopen(argv[3], "wb");
  fwrite(jobs[0].expected, 1, outputSize, file);
  fclose(file);

  pthread_barrier_init(&barrier, NULL, kThreads);
  runThreads(runOwnSession, jobs);
  printf("a session each: %d wrong runs, %d mappings of the weights\n",
         wrongRuns, countWeightMappings());

  for (int i = 0; i < kThreads; ++i) {
    qdqSessionDestroy(jobs[i].session);
    jobs[i].session = alone;
  }
  runThreads(runSharedSession, jobs);
  printf("one session: %d wrong runs, and some refused\n", wrongRuns);

  qdqDeviceDestroy(device);
  qdqModelDestroy(model);
  qdqSessionDestroy(alone);
  return 0;
}
