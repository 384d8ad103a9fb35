//===- ThreadPool.h - Threads that share a range of work items ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_DEVICES_THREADPOOL_H
#define QDQ_RUNTIME_DEVICES_THREADPOOL_H

#include "llvm/ADT/STLFunctionalExtras.h"

#include <atomic>

namespace qdq::runtime {

/// Runs one loop at a time on the calling thread and its helpers.
///
/// A kernel may last a microsecond, which is less than LLVM's pools take to
/// queue a task and wake a thread. So helpers spin for a while before they
/// sleep, and a loop allocates nothing. Each thread starts on its own share of
/// the items, which it is likely to have in cache from the last kernel, and
/// then helps with the others'. The caller never waits for a helper to arrive.
///
/// Threads do not survive `fork`, so a child process starts new helpers when it
/// first needs them.
class ThreadPool {
public:
  /// Starts `threads - 1` helpers, or as many as the system allows.
  explicit ThreadPool(unsigned threads);
  ~ThreadPool();

  unsigned getNumThreads() const { return numThreads; }

  using Body =
      llvm::function_ref<void(unsigned thread, int64_t begin, int64_t end)>;

  /// Calls `body` on ranges that together hold each of [0, items) once. Any
  /// thread may call this. One that finds the helpers taken works alone, so
  /// that many callers do not start more threads than there are cores.
  void run(int64_t items, Body body);

private:
  class Team;
  Team &getTeam();

  unsigned numThreads;
  std::atomic<Team *> team;
};

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_DEVICES_THREADPOOL_H
