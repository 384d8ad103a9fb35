//===- cpu_limits.c - Measures what this machine's cores and memory can do ===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Takes a number of threads. Prints JSON: billions of operations, and of bytes,
// a second. A figure is the best of several trials, and 0 if the CPU lacks the
// instruction.

#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#ifdef __AVX512F__
#define VECTOR_BYTES 64
#define VNNI_ENCODING ""
#else
#define VECTOR_BYTES 32
#define VNNI_ENCODING "%{vex%} "
#endif

typedef int Vector __attribute__((vector_size(VECTOR_BYTES)));

// Enough independent sums to hide an instruction's latency, and memory that no
// cache holds.
enum { kSums = 12, kSteps = 1 << 22, kBytes = 256 << 20, kMaxThreads = 64 };

#define REPEAT(instruction)                                                    \
  Vector sums[kSums] = {0}, zero = {0};                                        \
  for (int step = 0; step < kSteps; ++step)                                    \
  _Pragma("unroll") for (int i = 0; i < kSums; ++i) __asm__ volatile(          \
      instruction " %1, %1, %0" : "+v"(sums[i]) : "v"(zero))

static void *multiplyBytes(void *unused) {
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
  REPEAT(VNNI_ENCODING "vpdpbusd");
  return unused;
#endif
  return NULL;
}

static void *multiplyFloats(void *unused) {
#ifdef __FMA__
  REPEAT("vfmadd231ps");
  return unused;
#endif
  return NULL;
}

static void *readMemory(void *memory) {
  for (int i = 0; i < kBytes / VECTOR_BYTES; ++i)
    (void)((volatile Vector *)memory)[i];
  return memory;
}

static void *writeMemory(void *memory) {
  for (int i = 0; i < kBytes / VECTOR_BYTES; ++i)
    ((volatile Vector *)memory)[i] = (Vector){i};
  return memory;
}

static double getSeconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/// Uses the `number`th of the cores that this process may run on.
static pthread_t startOnCore(int number, void *(*task)(void *), void *memory) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof(cores), &cores);
  number %= CPU_COUNT(&cores);
  for (int core = 0; core < CPU_SETSIZE; ++core)
    if (CPU_ISSET(core, &cores) && number-- != 0)
      CPU_CLR(core, &cores);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setaffinity_np(&attributes, sizeof(cores), &cores);
  pthread_t thread;
  pthread_create(&thread, &attributes, task, memory);
  pthread_attr_destroy(&attributes);
  return thread;
}

static double measure(void *(*task)(void *), double work, int threads,
                      void **memory) {
  double best = 0;
  for (int trial = 0; trial < 15; ++trial) {
    pthread_t ids[kMaxThreads];
    void *isSupported = NULL;
    double start = getSeconds();
    for (int i = 0; i < threads; ++i)
      ids[i] = startOnCore(i, task, memory[i]);
    for (int i = 0; i < threads; ++i)
      pthread_join(ids[i], &isSupported);
    double rate = work * threads / (getSeconds() - start) * 1e-9;
    best = isSupported && rate > best ? rate : best;
  }
  return best;
}

int main(int argc, char **argv) {
  int threads = argc == 2 ? atoi(argv[1]) : 0;
  if (threads < 1 || threads > kMaxThreads) {
    fprintf(stderr, "error: expected 1 to %d threads\n", kMaxThreads);
    return 1;
  }
  void *memory[kMaxThreads];
  for (int i = 0; i < threads; ++i) {
    memory[i] = aligned_alloc(2 << 20, kBytes);
    if (!memory[i]) {
      fprintf(stderr, "error: out of memory\n");
      return 1;
    }
    madvise(memory[i], kBytes, MADV_HUGEPAGE);
    writeMemory(memory[i]);
  }

  double operations = 2.0 * kSteps * kSums * VECTOR_BYTES;
  printf("{\"int8\": %f,", measure(multiplyBytes, operations, threads, memory));
  printf(" \"f32\": %f,",
         measure(multiplyFloats, operations / 4, threads, memory));
  printf(" \"read\": %f,", measure(readMemory, kBytes, threads, memory));
  printf(" \"write\": %f}\n", measure(writeMemory, kBytes, threads, memory));
  return 0;
}
