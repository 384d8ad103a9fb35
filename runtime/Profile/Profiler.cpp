//===- Profiler.cpp - Measures runs beside a session's own ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Session.h"
#include "runtime/Executor/ExclusiveUse.h"
#include "runtime/Executor/Executor.h"

#include "llvm/ADT/STLExtras.h"

using namespace qdq;
using namespace qdq::runtime;
using namespace llvm;

namespace {
/// The next run of a session, as often as need be. It has an executor of its
/// own, and only reads the session's state.
class Rehearsal {
public:
  static Expected<Rehearsal> create(const Session &session,
                                    ArrayRef<InputBinding> given);

  Error run(Executor::Timing *timing = nullptr) {
    executor->getPorts().resetStates();
    return executor->run(inputs, outputs, timing);
  }
  Expected<std::vector<LaunchTime>> timeLaunches();
  Stream &getStream() { return executor->getStream(); }
  RunTraffic getTraffic() const { return executor->getTraffic(); }

private:
  std::unique_ptr<Executor> executor;
  std::vector<InputBinding> inputs;
  std::vector<OutputBinding> outputs;
};
} // namespace

Expected<Rehearsal> Rehearsal::create(const Session &session,
                                      ArrayRef<InputBinding> given) {
  const Model &model = *session.getModel();
  Rehearsal rehearsal;
  if (Error error = Executor::create(model).moveInto(rehearsal.executor))
    return error;
  rehearsal.inputs = given;
  rehearsal.outputs.resize(session.getOutputs().size());
  for (StatePair state : model.getPlan().states)
    if (const Buffer *current = session.getOutput(state.output);
        current && state.input < given.size() &&
        std::holds_alternative<std::monostate>(given[state.input]))
      rehearsal.inputs[state.input] = current;
  return rehearsal;
}

/// Repeats whole runs, so that each kernel finds the caches as it usually does.
Expected<std::vector<LaunchTime>> Rehearsal::timeLaunches() {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kMaxRuns = 51;
  // The first run pays for touching new memory.
  if (Error error = run())
    return error;
  Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(500);
  std::vector<Executor::Timing> runs;
  do {
    Executor::Timing &timing = runs.emplace_back();
    timing.isPerLaunch = true;
    if (Error error = run(&timing))
      return error;
  } while (runs.size() < kMaxRuns && Clock::now() < deadline);

  std::vector<LaunchTime> medians;
  for (auto [position, first] : enumerate(runs.front().launches)) {
    std::vector<double> times;
    for (const Executor::Timing &timing : runs)
      if (position < timing.launches.size())
        times.push_back(timing.launches[position].second);
    sort(times);
    medians.push_back(
        {first.first->kernel, first.first->nodes, times[times.size() / 2]});
  }
  return medians;
}

Error Session::notifyProfile() {
  Expected<Rehearsal> rehearsal = Rehearsal::create(*this, inputBindings);
  if (!rehearsal)
    return rehearsal.takeError();
  Expected<std::vector<LaunchTime>> times = rehearsal->timeLaunches();
  if (!times)
    return times.takeError();
  for (const LaunchTime &time : *times)
    options.onProfile(time.kernel, time.milliseconds);
  return Error::success();
}

Expected<std::vector<LaunchTime>>
Session::timeLaunches(ArrayRef<InputBinding> inputs) {
  ExclusiveUse use(isBusy);
  if (Error error = use.check())
    return error;
  Expected<Rehearsal> rehearsal = Rehearsal::create(*this, inputs);
  if (!rehearsal)
    return rehearsal.takeError();
  return rehearsal->timeLaunches();
}

Expected<std::string> Session::profile(ArrayRef<InputBinding> inputs,
                                       ProfileFormat format) {
  ExclusiveUse use(isBusy);
  if (Error error = use.check())
    return error;
  Expected<Rehearsal> rehearsal = Rehearsal::create(*this, inputs);
  if (!rehearsal)
    return rehearsal.takeError();
  if (const LaunchCounts *counts = rehearsal->getStream().startCounting()) {
    if (Error error = rehearsal->run())
      return error;
    return counts->print(format, rehearsal->getTraffic());
  }

  Expected<std::vector<LaunchTime>> times = rehearsal->timeLaunches();
  if (!times)
    return times.takeError();
  std::string text;
  raw_string_ostream os(text);
  printProfile(*times, format, os);
  return text;
}
