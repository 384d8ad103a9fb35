//===- Winners.cpp - Keeps what tuning finds for later compiles -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The cache has one entry for each target, with a line for each kernel: its
// key, the device's name and the schedule, between tabs.

#include "Driver/Winners.h"

#include "QDQ/Pipelines/Tuning.h"
#include "QDQ/Support/Host.h"
#include "Support/Error.h"
#include "Support/Table.h"
#include "runtime/Jobs/Cache.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace qdq;
using Winners = decltype(Tuning::winners);

/// Each compile reads them all. Past this many, the oldest are dropped.
constexpr size_t kMaxWinners = 4096;

static Winners parseWinners(StringRef text) {
  Winners winners;
  for (StringRef line : llvm::split(text, '\n')) {
    SmallVector<StringRef, 3> fields;
    line.split(fields, '\t');
    if (fields.size() == 3)
      winners[fields[0].str()] = {fields[1].str(), fields[2].str()};
  }
  return winners;
}

/// Adds what `after` has and `before` lacks to the entry as it is by now, since
/// another process may have tuned meanwhile.
static llvm::Error keepWinners(const Cache &cache, const JobOptions &job,
                               const Winners &before, const Winners &after) {
  std::string old = cache.readWinners(job);
  SmallVector<StringRef> lines;
  llvm::SplitString(old, lines, "\n");
  SmallVector<std::string> fresh;
  for (const auto &[key, winner] : after)
    if (auto known = before.find(key);
        known == before.end() ||
        known->second.deviceName != winner.deviceName ||
        known->second.schedule != winner.schedule)
      fresh.push_back(
          llvm::join_items('\t', key, winner.deviceName, winner.schedule));
  if (fresh.empty())
    return llvm::Error::success();
  // Of two lines with one key, the later counts.
  llvm::append_range(lines, fresh);
  return cache.writeWinners(
      job, llvm::join(ArrayRef(lines).take_back(kMaxWinners), "\n") + "\n");
}

static llvm::Error openDeviceToTune(StringRef target, const JobOptions &job,
                                    Tuning &tuning) {
  bool isCpu = isCpuTarget(target);
  unsigned threads = job.getCount("tune-threads").value_or(0);
  DeviceOptions options{isCpu ? DeviceKind::Cpu : DeviceKind::Hip, target.str(),
                        isCpu ? std::nullopt : job.getCount("tune-gpu"),
                        threads};
  if (llvm::Error error = openDevice(options).moveInto(tuning.device))
    return addContext(
        isCpu
            ? "cannot tune"
            : "--tune needs a " + target +
                  " to time kernels on, since the emulator does not model time",
        std::move(error));
  tuning.deviceName = !isCpu ? tuning.device->getName().str()
                      : threads == 0
                          ? "the CPU"
                          : countNouns(threads, "thread") + " of the CPU";
  return llvm::Error::success();
}

FailureOr<Bundle> qdq::compileWithWinners(ModuleOp module,
                                          CompileOptions options,
                                          const JobOptions &job) {
  Location loc = UnknownLoc::get(module.getContext());
  std::optional<Cache> cache;
  Tuning tuning;
  llvm::Error error = Cache::open(job).moveInto(cache);
  if (!error && job.getSwitch("tune") == true)
    error = openDeviceToTune(options.target, job, tuning);
  if (error)
    return emitError(loc, toString(std::move(error)));

  Winners before = cache ? parseWinners(cache->readWinners(job)) : Winners();
  tuning.winners = before;
  options.tuning = &tuning;
  FailureOr<Bundle> bundle = compile(module, options);
  if (failed(bundle) || !tuning.device)
    return bundle;
  if (!cache)
    emitRemark(
        loc,
        "the cache is off, so later compiles will not have these schedules");
  else if (llvm::Error cause = keepWinners(*cache, job, before, tuning.winners))
    emitWarning(loc, "cannot keep the tuned schedules in the cache: ")
        << toString(std::move(cause));
  return bundle;
}
