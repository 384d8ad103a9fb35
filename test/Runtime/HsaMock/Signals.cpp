//===- Signals.cpp - How the host and the GPUs wait for each other --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Mock.h"

#include <condition_variable>
#include <thread>

using namespace llvm;
using namespace qdq;
using namespace qdq::mock;

namespace {
struct Signal {
  int64_t value = 0;
  /// Of the work that last completed it.
  uint64_t startTicks = 0, endTicks = 0;
  std::function<void(int64_t)> ring;
};

struct Handler {
  hsa_signal_t signal;
  hsa_signal_condition_t condition;
  int64_t bound;
  hsa_amd_signal_handler call;
  void *data;
};

/// One lock guards every signal, handler and list of jobs.
struct Monitor {
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<Handler> handlers;
};
} // namespace

/// Never destroyed, because threads wait on it until the process ends.
static Monitor &monitor = *new Monitor;

static void update(function_ref<void()> change) {
  std::lock_guard<std::mutex> lock(monitor.mutex);
  change();
  monitor.changed.notify_all();
}

/// Calls `attempt` under the lock after each update, until it succeeds.
static void retry(function_ref<bool()> attempt) {
  std::unique_lock<std::mutex> lock(monitor.mutex);
  monitor.changed.wait(lock, attempt);
}

static bool holds(int64_t value, hsa_signal_condition_t condition,
                  int64_t bound) {
  switch (condition) {
  case HSA_SIGNAL_CONDITION_EQ:
    return value == bound;
  case HSA_SIGNAL_CONDITION_NE:
    return value != bound;
  case HSA_SIGNAL_CONDITION_LT:
    return value < bound;
  case HSA_SIGNAL_CONDITION_GTE:
    return value >= bound;
  }
  fail("unknown condition " + Twine(condition));
}

//===----------------------------------------------------------------------===//
// The GPUs' side
//===----------------------------------------------------------------------===//

Engine *Engine::start() {
  auto *engine = new Engine;
  std::thread([&jobs = engine->jobs] {
    for (std::function<void()> job;; job())
      retry([&] {
        if (jobs.empty())
          return false;
        job = std::move(jobs.front());
        jobs.pop_front();
        return true;
      });
  }).detach();
  return engine;
}

void Engine::submit(std::function<void()> job) {
  update([&] { jobs.push_back(std::move(job)); });
}

void mock::await(hsa_signal_t signal) {
  if (signal.handle)
    retry([&] { return unwrap<Signal>(signal).value == 0; });
}

void mock::complete(hsa_signal_t handle, uint64_t startTicks) {
  if (handle.handle)
    update([&] {
      auto &signal = unwrap<Signal>(handle);
      signal.startTicks = startTicks;
      signal.endTicks = getTicks();
      --signal.value;
    });
}

hsa_signal_t mock::createDoorbell(std::function<void(int64_t)> ring) {
  return wrap<hsa_signal_t>(new Signal{0, 0, 0, std::move(ring)});
}

//===----------------------------------------------------------------------===//
// The host's side
//===----------------------------------------------------------------------===//

hsa_status_t hsa_signal_create(int64_t value, uint32_t, const hsa_agent_t *,
                               hsa_signal_t *signal) {
  return answer(signal, wrap<hsa_signal_t>(new Signal{value}));
}

hsa_status_t hsa_amd_signal_create(int64_t value, uint32_t, const hsa_agent_t *,
                                   uint64_t, hsa_signal_t *signal) {
  return hsa_signal_create(value, 0, nullptr, signal);
}

/// A handler may still watch the signal, so it is not freed.
hsa_status_t hsa_signal_destroy(hsa_signal_t) { return kSuccess; }

int64_t hsa_signal_load_relaxed(hsa_signal_t signal) {
  std::lock_guard<std::mutex> lock(monitor.mutex);
  return unwrap<Signal>(signal).value;
}

void hsa_signal_store_screlease(hsa_signal_t handle, int64_t value) {
  auto &signal = unwrap<Signal>(handle);
  update([&] { signal.value = value; });
  if (signal.ring)
    signal.ring(value);
}

void hsa_signal_store_relaxed(hsa_signal_t signal, int64_t value) {
  hsa_signal_store_screlease(signal, value);
}

void hsa_signal_silent_store_relaxed(hsa_signal_t signal, int64_t value) {
  hsa_signal_store_screlease(signal, value);
}

void hsa_signal_add_relaxed(hsa_signal_t signal, int64_t value) {
  update([&] { unwrap<Signal>(signal).value += value; });
}

void hsa_signal_subtract_relaxed(hsa_signal_t signal, int64_t value) {
  hsa_signal_add_relaxed(signal, -value);
}

/// HSA lets a wait outlast its timeout.
int64_t hsa_signal_wait_scacquire(hsa_signal_t signal,
                                  hsa_signal_condition_t condition,
                                  int64_t bound, uint64_t, hsa_wait_state_t) {
  int64_t value = 0;
  retry([&] {
    value = unwrap<Signal>(signal).value;
    return holds(value, condition, bound);
  });
  return value;
}

/// Calls handlers one at a time, the oldest first. One that returns true stays.
static void serveHandlers() {
  while (true) {
    Handler handler;
    int64_t value = 0;
    retry([&] {
      auto ready = find_if(monitor.handlers, [&](const Handler &each) {
        value = unwrap<Signal>(each.signal).value;
        return holds(value, each.condition, each.bound);
      });
      if (ready == monitor.handlers.end())
        return false;
      handler = *ready;
      monitor.handlers.erase(ready);
      return true;
    });
    if (handler.call(value, handler.data))
      update([&] { monitor.handlers.push_back(handler); });
  }
}

hsa_status_t hsa_amd_signal_async_handler(hsa_signal_t signal,
                                          hsa_signal_condition_t condition,
                                          int64_t bound,
                                          hsa_amd_signal_handler call,
                                          void *data) {
  static std::once_flag started;
  std::call_once(started, [] { std::thread(serveHandlers).detach(); });
  update([&] {
    monitor.handlers.push_back({signal, condition, bound, call, data});
  });
  return kSuccess;
}

//===----------------------------------------------------------------------===//
// Timing
//===----------------------------------------------------------------------===//

template <typename Interval>
static hsa_status_t answerInterval(Interval *result, hsa_signal_t handle) {
  std::lock_guard<std::mutex> lock(monitor.mutex);
  const auto &signal = unwrap<Signal>(handle);
  return answer(result, Interval{signal.startTicks, signal.endTicks});
}

hsa_status_t
hsa_amd_profiling_get_dispatch_time(hsa_agent_t, hsa_signal_t signal,
                                    hsa_amd_profiling_dispatch_time_t *time) {
  return answerInterval(time, signal);
}

hsa_status_t hsa_amd_profiling_get_async_copy_time(
    hsa_signal_t signal, hsa_amd_profiling_async_copy_time_t *time) {
  return answerInterval(time, signal);
}

hsa_status_t hsa_amd_profiling_set_profiler_enabled(hsa_queue_t *, int) {
  return kSuccess;
}

hsa_status_t hsa_amd_profiling_async_copy_enable(bool) { return kSuccess; }
