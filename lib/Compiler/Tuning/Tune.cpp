//===- Tune.cpp - Gives kernels the schedules that were fastest -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Tuning/Tune.h"

#include "Compiler/AvoidSpills.h"
#include "Compiler/Tuning/Stopwatch.h"
#include "QDQ/Target/Checkpoint.h"
#include "Support/Table.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace qdq;

/// A smaller lead over the cost model's choice may be noise.
constexpr double kMinSpeedup = 1.03;

/// The same for equal kernels of any model.
static std::string getKey(plan::KernelOp kernel, const Variant &variant,
                          StringRef target) {
  OwningOpRef<plan::KernelOp> copy = kernel.clone();
  copy->setName("kernel");
  std::string text = (target + " " + Twine(variant.number) + " ").str();
  llvm::raw_string_ostream os(text);
  copy->print(
      os, OpPrintingFlags().assumeVerified().useLocalScope().enableDebugInfo(
              false));
  return llvm::toHex(llvm::BLAKE3::hash<16>(llvm::arrayRefFromStringRef(text)),
                     /*LowerCase=*/true);
}

static SmallVector<Type> getOperandTypes(plan::KernelOp kernel) {
  return llvm::to_vector(llvm::concat<const Type>(kernel.getArgumentTypes(),
                                                  kernel.getResultTypes()));
}

/// Adds a copy of the kernel with `schedule`, and a function that only runs it.
static void addEntrant(ModuleOp trial, const Contest &contest,
                       Attribute schedule) {
  std::string number = std::to_string(trial.getBody()->getOperations().size());
  Variant variant = contest.variant;
  variant.schedule = schedule;
  plan::KernelOp kernel = variant.specialize(contest.kernel).release();
  kernel.setName("entrant_" + number);
  trial.push_back(kernel);

  auto builder =
      ImplicitLocOpBuilder::atBlockEnd(kernel.getLoc(), trial.getBody());
  auto function = func::FuncOp::create(
      builder, "run_" + number,
      builder.getFunctionType(getOperandTypes(kernel), {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  ValueRange tensors = function.getArguments();
  plan::DispatchOp::create(builder, kernel.getResultTypes(),
                           FlatSymbolRefAttr::get(kernel.getNameAttr()),
                           tensors.drop_front(kernel.getNumArguments()),
                           tensors.take_front(kernel.getNumArguments()));
  func::ReturnOp::create(builder);
}

/// The schedule whose times over the trials have the least product.
static llvm::Expected<Attribute>
findWinner(const Contest &contest, ArrayRef<Stopwatch::Entrant> entrants,
           Stopwatch &stopwatch) {
  SmallVector<double> scores(entrants.size(), 1);
  for (const SymbolValues &values : contest.trials) {
    auto times =
        stopwatch.race(entrants, getOperandTypes(contest.kernel), values);
    if (!times)
      return times.takeError();
    for (auto [score, time] : llvm::zip_equal(scores, *times))
      score *= time;
    scores.front() /= kMinSpeedup;
  }
  return contest.schedules[llvm::min_element(scores) - scores.begin()];
}

/// All entrants are compiled at once, so that every core has work.
static FailureOr<SmallVector<Attribute>>
findWinners(ArrayRef<const Contest *> contests, Bundle bundle, Device &device,
            KernelCompiler compile) {
  MLIRContext *context = contests.front()->kernel->getContext();
  auto report = [&](llvm::Error error) {
    return emitError(UnknownLoc::get(context), "cannot tune: ")
           << toString(std::move(error));
  };
  OwningOpRef<ModuleOp> trial = ModuleOp::create(UnknownLoc::get(context));
  for (const Contest *contest : contests)
    for (Attribute schedule : contest->schedules)
      addEntrant(*trial, *contest, schedule);
  trial = compile(std::move(trial), bundle);
  if (!trial)
    return failure();
  llvm::Expected<Stopwatch> stopwatch = Stopwatch::create(device, bundle);
  if (!stopwatch)
    return report(stopwatch.takeError());

  SmallVector<Stopwatch::Entrant> entrants;
  for (auto function : trial->getOps<func::FuncOp>())
    llvm::append_range(entrants.emplace_back(),
                       function.getOps<plan::LaunchOp>());
  SmallVector<Attribute> winners;
  ArrayRef<Stopwatch::Entrant> rest = entrants;
  for (const Contest *contest : contests) {
    if (failed(checkpoint(context, "timing schedules", winners.size(),
                          contests.size())))
      return failure();
    if (llvm::Error error =
            findWinner(*contest, rest.take_front(contest->schedules.size()),
                       *stopwatch)
                .moveInto(winners.emplace_back()))
      return report(std::move(error));
    rest = rest.drop_front(contest->schedules.size());
  }
  return winners;
}

/// Null unless the record of `key` names one of the contest's schedules, and,
/// while tuning, the same device.
static Attribute lookUpWinner(const Tuning &tuning, const std::string &key,
                              const Contest &contest) {
  auto record = tuning.winners.find(key);
  if (record == tuning.winners.end() ||
      (tuning.device && record->second.deviceName != tuning.deviceName))
    return nullptr;
  for (Attribute schedule : contest.schedules)
    if (llvm::to_string(schedule) == record->second.schedule)
      return schedule;
  return nullptr;
}

LogicalResult qdq::tune(ModuleOp plan, const Bundle &bundle, Tuning &tuning,
                        KernelCompiler compile) {
  Location loc = UnknownLoc::get(plan.getContext());
  if (tuning.device && tuning.device->getKind() == DeviceKind::Emulator)
    return emitError(loc,
                     "cannot tune on the emulator, which does not model time");
  if (!tuning.device && tuning.winners.empty())
    return success();

  std::vector<std::pair<std::string, Contest>> contests;
  for (auto kernel : plan.getOps<plan::KernelOp>()) {
    if (!kernel.getScheduleAttr())
      continue;
    for (const Variant &variant : Variant::list(kernel.getScheduleAttr()))
      if (std::string key = getKey(kernel, variant, bundle.target);
          tuning.device || tuning.winners.count(key))
        if (std::optional<Contest> contest =
                Contest::get(kernel, variant, bundle.target))
          contests.emplace_back(key, std::move(*contest));
  }

  SmallVector<const Contest *> open;
  SmallVector<std::string> openKeys;
  size_t numTimed = 0, numChanged = 0;
  for (const auto &[key, contest] : contests)
    if (tuning.device && !lookUpWinner(tuning, key, contest)) {
      open.push_back(&contest);
      openKeys.push_back(key);
      numTimed += contest.schedules.size();
    }
  if (!open.empty()) {
    FailureOr<SmallVector<Attribute>> winners =
        findWinners(open, bundle, *tuning.device, compile);
    if (failed(winners))
      return failure();
    for (auto [key, winner] : llvm::zip_equal(openKeys, *winners))
      tuning.winners[key] = {tuning.deviceName, llvm::to_string(winner)};
  }

  for (const auto &[key, contest] : contests)
    if (Attribute winner = lookUpWinner(tuning, key, contest);
        winner && winner != contest.variant.schedule) {
      setSchedule(contest.kernel, contest.variant, winner);
      ++numChanged;
    }
  if (tuning.device)
    emitRemark(loc) << "tuned " << countNouns(contests.size(), "kernel")
                    << " on " << tuning.deviceName << ": timed "
                    << countNouns(numTimed, "schedule") << " of " << open.size()
                    << ", and changed the schedule of " << numChanged;
  return success();
}
