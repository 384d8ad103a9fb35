//===- Executor.h - Walks a plan, on any device ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_EXECUTOR_EXECUTOR_H
#define QDQ_RUNTIME_EXECUTOR_EXECUTOR_H

#include "runtime/Executor/BatchBuilder.h"

namespace qdq::runtime {

/// Runs one session's programs. The host takes the steps that decide something,
/// and hands each stretch of launches and copies between them to the stream as
/// one batch.
class Executor {
public:
  /// Asks a run for times, which leave out moving its inputs and outputs.
  struct Timing {
    /// Whether to time each launch on its own, in place of the whole.
    bool isPerLaunch = false;
    double milliseconds = 0;
    std::vector<std::pair<const Launch *, double>> launches;
  };

  /// If all sizes are fixed, also allocates the scratch arena.
  static llvm::Expected<std::unique_ptr<Executor>> create(const Model &model);

  llvm::Error run(llvm::ArrayRef<InputBinding> inputs,
                  llvm::ArrayRef<OutputBinding> outputs,
                  Timing *runTiming = nullptr);

  /// Of the last run.
  RunTraffic getTraffic() const;

  Ports &getPorts() { return ports; }
  Stream &getStream() { return *stream; }

private:
  /// A batch, or a step of the host's.
  using Stage =
      std::variant<std::unique_ptr<BatchBuilder>, const Program::Step *>;

  Executor(const Model &model, std::unique_ptr<Stream> stream);

  llvm::Error runSteps();
  llvm::Error runToEnd(llvm::ArrayRef<InputBinding> inputs,
                       llvm::ArrayRef<OutputBinding> outputs);
  llvm::Error runProgram(unsigned index);
  llvm::Error runBatch(BatchBuilder &builder);
  llvm::Error timeLaunches(const Batch &batch);
  llvm::Error runStep(const ReadStep &step);
  llvm::Error runStep(const CallStep &step);
  llvm::Error runStep(const IfStep &step);
  llvm::Error runStep(const WhileStep &step);
  bool isInOutputShape(unsigned symbol);
  llvm::Error setSymbol(unsigned symbol, int64_t number,
                        llvm::ArrayRef<Requirement> requirements = {});
  llvm::Error blameLastRead(llvm::Error error);

  const Model &model;
  const BundlePlan &plan;
  std::unique_ptr<Stream> stream;
  ValueTable values;
  Ports ports;
  AddressSpace space;
  /// For each program.
  std::vector<std::vector<Stage>> stages;
  /// For each symbol that a step has set, whether an output's shape needs it.
  std::vector<std::optional<bool>> shapesOutput;
  /// Where a read step's integer arrives. The stream may outlast a failed step.
  std::array<uint8_t, sizeof(uint64_t)> readBytes = {};
  /// The symbol of the last size that this run has read, if any.
  std::optional<unsigned> lastRead;
  Timing *timing = nullptr;
  uint64_t numRuns = 0;
  /// That of the steps alone.
  RunTraffic traffic;
};

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_EXECUTOR_EXECUTOR_H
