//===- ThreadPoolTest.cpp - Tests of the CPU's threads --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Devices/ThreadPool.h"

#include "llvm/ADT/Sequence.h"

#include <gtest/gtest.h>
#include <thread>

using namespace qdq::runtime;

/// Runs a loop, and expects each item once and each thread in one place at a
/// time.
static void expectEachItemOnce(ThreadPool &pool, int64_t items) {
  std::vector<std::atomic<int>> visits(items), active(pool.getNumThreads());
  pool.run(items, [&](unsigned thread, int64_t begin, int64_t end) {
    EXPECT_EQ(++active.at(thread), 1);
    for (int64_t item : llvm::seq(begin, end))
      ++visits.at(item);
    --active[thread];
  });
  for (const std::atomic<int> &count : visits)
    ASSERT_EQ(count, 1);
}

TEST(ThreadPool, RunsEachItemOnce) {
  for (unsigned threads : {1, 2, 3, 8}) {
    ThreadPool pool(threads);
    for (int64_t round : llvm::seq(2000))
      expectEachItemOnce(pool, round % 41 + 1);
  }
}

TEST(ThreadPool, WakesAHelperThatSleeps) {
  ThreadPool pool(2);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  // Neither item ends until the other has begun.
  std::atomic<int> begun = 0;
  std::atomic<unsigned> threads = 0;
  pool.run(2, [&](unsigned thread, int64_t, int64_t) {
    threads |= 1U << thread;
    for (++begun; begun < 2;)
      std::this_thread::yield();
  });
  EXPECT_EQ(threads, 3U);
}

TEST(ThreadPool, ACallerThatFindsItTakenWorksAlone) {
  ThreadPool pool(2);
  pool.run(2, [&](unsigned, int64_t, int64_t) {
    int calls = 0;
    pool.run(100, [&](unsigned thread, int64_t begin, int64_t end) {
      calls += thread == 0 && begin == 0 && end == 100 ? 1 : 100;
    });
    EXPECT_EQ(calls, 1);
  });
}
