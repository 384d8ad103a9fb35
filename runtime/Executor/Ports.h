//===- Ports.h - Where a run's inputs and outputs are ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_EXECUTOR_PORTS_H
#define QDQ_RUNTIME_EXECUTOR_PORTS_H

#include "QDQ/Runtime/Bindings.h"
#include "QDQ/Runtime/Model.h"
#include "runtime/Executor/Storage.h"
#include "runtime/Executor/ValueTable.h"

namespace qdq::runtime {

/// Finds device memory for each input and output of a run, and moves them
/// between it and the caller's. It also keeps the state from run to run.
class Ports {
public:
  /// An input or an output, as the plan's steps see it.
  struct Place {
    TensorSpec spec;
    /// In bytes. Absent while a dimension is unknown.
    std::optional<uint64_t> size;
    DeviceAddress address = 0;
  };

  Ports(const Model &model, Stream &stream, ValueTable &values);

  /// Sets the symbols from the inputs' shapes, and works out the outputs'
  /// shapes as far as they follow. Touches no tensor.
  llvm::Error measure(llvm::ArrayRef<InputBinding> bindings);
  /// Measures, and readies all memory for the first step.
  llvm::Error begin(llvm::ArrayRef<InputBinding> inputBindings,
                    llvm::ArrayRef<OutputBinding> outputBindings);
  /// After a step has set a symbol: makes room for the outputs, keeping what
  /// they hold.
  llvm::Error resizeOutputs();
  /// Hands the outputs over, waits for the device, and takes on the new state.
  llvm::Error finish();

  /// These stay at one address.
  const Place &getInput(unsigned index) const { return inputs[index]; }
  const Place &getOutput(unsigned index) const { return outputs[index]; }
  /// Changes whenever a place's address does.
  uint64_t getVersion() const { return version; }
  /// Why the size of an output is absent.
  llvm::Error explainUnknownSize(unsigned output);

  /// See `Session::getOutput`.
  const Buffer *getKeptOutput(unsigned index) const;
  /// Adds what the last run's ports move, if all but the states are the host's.
  void addTraffic(RunTraffic &traffic) const;
  void resetStates();
  /// Whether a run has failed while it updated a state.
  bool isSpoiled() const;

private:
  struct State {
    enum class Status { Initial, Set, Spoiled };

    explicit State(const std::shared_ptr<Device> &device)
        : current(device), next(device) {}

    /// A state with an alias is updated in `current`. Another goes to `next`,
    /// and the two then trade places.
    Buffer current, next;
    bool isUpdatedInPlace = false;
    /// `current` holds zeros from here to its end, for as long as it has that
    /// capacity.
    uint64_t zerosStart = 0, zerosCapacity = 0;
    Status status = Status::Initial;
  };

  struct Slot : Place {
    Slot(const Port &port, const std::shared_ptr<Device> &device);

    /// Where it is in this run: in a buffer of the caller's, in a state's, or
    /// in one of the next two.
    Storage *memory = nullptr;
    /// The caller's host memory, in which the CPU computes.
    Storage host;
    /// For another device's copy of that, and for an output that is left out.
    Buffer own;
    State *state = nullptr;
  };
  struct InputSlot : Slot {
    using Slot::Slot;
    /// Whether it is in the memory of its alias's output in this run.
    bool isShared = false;
  };
  struct OutputSlot : Slot {
    using Slot::Slot;
    OutputBinding binding;
    /// The input that its memory must start out as, in this run.
    const InputSlot *sharedInput = nullptr;
    bool isKept = false;
    /// Whether this run has readied its alias for its size.
    bool isSettled = false;
  };

  /// The dimension of an input that gave a symbol its size.
  struct SymbolOrigin {
    unsigned input, axis;
    int64_t size;
  };
  /// Memory that a port takes up.
  struct Span {
    DeviceAddress start, end;
    bool isOutput;
    unsigned index;
  };

  // PortShapes.cpp
  bool startsAsZeros(unsigned input, const InputBinding &binding) const;
  llvm::Error measureInput(unsigned index, const InputBinding &binding);
  llvm::Error setInputShape(unsigned index, llvm::ArrayRef<int64_t> shape);
  llvm::Error checkDerivedDimensions(unsigned index);
  /// Gives a slot the shape that the values give its port.
  llvm::Error computeShape(const Port &port, Slot &slot);
  llvm::Error measureOutputs();

  // PortAliases.cpp
  void findSharedInputs();
  llvm::Error checkOverlaps();
  llvm::Error fillOutputs();
  /// Readies each alias whose output's shape has become known.
  llvm::Error settleAliases();
  llvm::Error moveAside(const Alias &alias);
  llvm::Error extendWithZeros(State &state, uint64_t from, uint64_t to);

  // Ports.cpp
  void expectGrowth();
  bool repeatsLastRun(llvm::ArrayRef<InputBinding> inputBindings,
                      llvm::ArrayRef<OutputBinding> outputBindings) const;
  llvm::Error placeInput(unsigned index, const InputBinding &binding);
  llvm::Error reorderInput(unsigned index, const InputBinding &binding);
  llvm::Error placeOutput(unsigned index, const OutputBinding &binding);
  llvm::Error reserveOutputs(bool keepsContents);
  void updateAddresses();
  llvm::Error deliver(unsigned index);
  llvm::Error deliverReordered(unsigned index);

  const BundlePlan &plan;
  Device &device;
  Stream &stream;
  ValueTable &values;
  bool isHost;

  std::vector<State> states;
  std::vector<InputSlot> inputs;
  std::vector<OutputSlot> outputs;
  uint64_t version = 0;
  bool hasRun = false;
  /// Whether the ports are fixed, and the CPU computes straight in the host
  /// memory of each. There is then nothing to size or to copy.
  bool areAllDirect = false;

  /// Kept here so that a run allocates nothing.
  std::vector<std::optional<SymbolOrigin>> origins;
  std::vector<Span> spans;
};

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_EXECUTOR_PORTS_H
