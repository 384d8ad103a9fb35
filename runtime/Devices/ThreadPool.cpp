//===- ThreadPool.cpp - Threads that share a range of work items ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Devices/ThreadPool.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <pthread.h>
#include <sched.h>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

using namespace qdq::runtime;
using Clock = std::chrono::steady_clock;

/// More chunks even out the threads' speeds, but each repeats a kernel's
/// set-up, which for a matmul can take a tenth as long as an item.
constexpr int64_t kMaxChunksPerShare = 4, kMinItemsPerChunk = 2;
/// Long enough to outlast a kernel that one thread runs alone.
constexpr std::chrono::milliseconds kSpinTime(1);

/// Spins for some microseconds, and says whether `isReady` came true.
template <typename Predicate>
static bool spin(Predicate isReady) {
  constexpr int kSpins = 1 << 10;
  for (int i = 0; i < kSpins; ++i) {
    if (isReady())
      return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }
  // The thread that we wait for may need this core.
  std::this_thread::yield();
  return false;
}

/// How many forks lie between this process and the first that called this.
/// Unlike `getpid`, it is no system call.
static unsigned getForkCount() {
  static std::atomic<unsigned> count = 0;
  [[maybe_unused]] static int status =
      pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count.load(std::memory_order_relaxed);
}

/// The helpers in one process.
class ThreadPool::Team {
public:
  explicit Team(unsigned threads);
  ~Team();

  /// If so, its threads are gone, and its mutex may be locked for good. It can
  /// be neither used nor destroyed.
  bool isInherited() const { return forksAtStart != getForkCount(); }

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

  unsigned getNumThreads() const { return helpers.size() + 1; }
  void help(unsigned thread);
  /// Gives false if the pool is stopping.
  bool waitForWork(unsigned thread);
  void takeChunks(unsigned thread);
  void keepHelpersOffThisCore();

  unsigned forksAtStart = getForkCount();
  Loop loop;
  alignas(kCacheLine) std::atomic<bool> isTaken = false;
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

ThreadPool::Team::Team(unsigned threads) : shares(threads) {
  sched_getaffinity(0, sizeof(cores), &cores);
  helpers.reserve(threads);
  for (unsigned thread = 1; thread < threads; ++thread) {
    try {
      helpers.emplace_back([this, thread] { help(thread); });
    } catch (const std::system_error &) {
      break;
    }
  }
}

ThreadPool::Team::~Team() {
  {
    std::lock_guard<std::mutex> lock(mutex);
    isStopping = true;
  }
  wakeUp.notify_all();
  for (std::thread &helper : helpers)
    helper.join();
}

void ThreadPool::Team::takeChunks(unsigned thread) {
  int finished = 0;
  for (size_t step = 0; step < shares.size(); ++step) {
    size_t owner = (thread + step) % shares.size();
    std::atomic<int> &chunksLeft = shares[owner].chunksLeft;
    for (int left = chunksLeft; left > 0;) {
      if (!chunksLeft.compare_exchange_weak(left, left - 1))
        continue;
      int64_t chunk = int64_t(owner + 1) * loop.chunksPerShare - left;
      loop.body(thread, loop.items * chunk / loop.chunks,
                loop.items * (chunk + 1) / loop.chunks);
      ++finished;
      left = chunksLeft;
    }
  }
  if (finished)
    unfinishedChunks -= finished;
}

bool ThreadPool::Team::waitForWork(unsigned thread) {
  auto isReady = [&] { return shares[thread].chunksLeft > 0 || isStopping; };
  for (Clock::time_point end = Clock::now() + kSpinTime; !spin(isReady);) {
    if (Clock::now() < end)
      continue;
    std::unique_lock<std::mutex> lock(mutex);
    ++sleepers;
    if (!isReady())
      wakeUp.wait(lock);
    --sleepers;
    // Its share may be gone by now, but the next kernel is about to start.
    end = Clock::now() + kSpinTime;
  }
  return !isStopping;
}

void ThreadPool::Team::help(unsigned thread) {
  while (waitForWork(thread))
    takeChunks(thread);
}

/// On a busy machine, Linux wakes a thread on its waker's core, and takes
/// longer to move it than a model takes to run.
void ThreadPool::Team::keepHelpersOffThisCore() {
  int core = sched_getcpu();
  if (core == std::exchange(callerCore, core) || core < 0 ||
      unsigned(CPU_COUNT(&cores)) < getNumThreads())
    return;
  cpu_set_t others = cores;
  CPU_CLR(core, &others);
  for (std::thread &helper : helpers)
    pthread_setaffinity_np(helper.native_handle(), sizeof(others), &others);
}

void ThreadPool::Team::run(int64_t items, Body body) {
  int threads = std::min<int64_t>(getNumThreads(), items);
  if (threads <= 1 || isTaken.exchange(true, std::memory_order_acquire))
    return body(0, 0, items);

  keepHelpersOffThisCore();
  int chunksPerShare = std::clamp<int64_t>(items / threads / kMinItemsPerChunk,
                                           1, kMaxChunksPerShare);
  loop = {body, items, chunksPerShare, chunksPerShare * threads};
  unfinishedChunks = loop.chunks;
  for (int thread = threads; thread-- > 0;)
    shares[thread].chunksLeft = chunksPerShare;
  if (sleepers > 0) {
    std::lock_guard<std::mutex> lock(mutex);
    wakeUp.notify_all();
  }

  takeChunks(0);
  while (!spin([&] { return unfinishedChunks == 0; }))
    ;
  isTaken.store(false, std::memory_order_release);
}

ThreadPool::ThreadPool(unsigned threads)
    : numThreads(threads), team(new Team(threads)) {}

ThreadPool::~ThreadPool() {
  if (!team.load()->isInherited())
    delete team.load();
}

ThreadPool::Team &ThreadPool::getTeam() {
  Team *current = team;
  if (!current->isInherited())
    return *current;
  // Two of the child's threads may get here at once.
  auto fresh = std::make_unique<Team>(numThreads);
  return team.compare_exchange_strong(current, fresh.get()) ? *fresh.release()
                                                            : *current;
}

void ThreadPool::run(int64_t items, Body body) {
  if (items <= 1 || numThreads <= 1)
    return body(0, 0, items);
  getTeam().run(items, body);
}
