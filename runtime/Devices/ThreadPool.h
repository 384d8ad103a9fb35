//===- ThreadPool.h - Threads that share a range of work items ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_DEVICES_THREADPOOL_H
#define QDQ_RUNTIME_DEVICES_THREADPOOL_H

#include "llvm/ADT/STLFunctionalExtras.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <sched.h>
#include <thread>
#include <vector>

namespace qdq {

/// Runs one loop at a time on the calling thread and its helpers.
///
/// A kernel may last a microsecond, which is less than LLVM's pools take to
/// queue a task and wake a thread. So helpers spin for a while before they
/// sleep, and a loop allocates nothing. Each thread starts on its own share of
/// the items, which it is likely to have in cache from the last kernel, and
/// then helps with the others'. The caller never waits for a helper to arrive.
class ThreadPool {
public:
  /// Starts `threads - 1` helpers, or as many as the system allows.
  explicit ThreadPool(unsigned threads);
  ~ThreadPool();

  unsigned getNumThreads() const { return helpers.size() + 1; }

  using Body =
      llvm::function_ref<void(unsigned thread, int64_t begin, int64_t end)>;

  /// Calls `body` on ranges that together hold each of [0, items) once.
  void run(int64_t items, Body body);

private:
  static constexpr size_t kCacheLine = 64;

  struct alignas(kCacheLine) Share {
    /// Whoever takes a chunk keeps the loop from ending, and may read `loop`.
    std::atomic<int> chunksLeft = 0;
  };
  struct alignas(kCacheLine) Loop {
    Body body;
    int64_t items = 0;
    int chunksPerShare = 0, chunks = 0;
  };

  void help(unsigned thread);
  /// Gives false if the pool is stopping.
  bool waitForWork(unsigned thread);
  void takeChunks(unsigned thread);
  void keepHelpersOffThisCore();

  Loop loop;
  alignas(kCacheLine) std::atomic<int> unfinishedChunks = 0;
  alignas(kCacheLine) std::atomic<unsigned> sleepers = 0;
  std::atomic<bool> isStopping = false;
  std::vector<Share> shares;
  std::mutex mutex;
  std::condition_variable wakeUp;
  std::vector<std::thread> helpers;
  /// The cores that the pool was allowed, and the one that the caller was last
  /// on.
  cpu_set_t cores = {};
  int callerCore = -1;
};

} // namespace qdq

#endif // QDQ_RUNTIME_DEVICES_THREADPOOL_H
