//===- Plan.h - How a bundle's kernels compute a model --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// These types mirror plan.json, which docs/Bundle.md describes.

#ifndef QDQ_RUNTIME_PLAN_H
#define QDQ_RUNTIME_PLAN_H

#include "QDQ/Support/Tensor.h"

#include <array>
#include <optional>
#include <variant>

namespace qdq {

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

/// A number in a plan: a fixed one, or one of the plan's symbols or values.
class Amount {
public:
  enum class Kind { Fixed, Symbol, Value };

  Amount(int64_t number = 0) : kind(Kind::Fixed), payload(number) {}
  static Amount symbol(unsigned index) { return {Kind::Symbol, index}; }
  static Amount value(unsigned index) { return {Kind::Value, index}; }

  Kind getKind() const { return kind; }
  bool isFixed() const { return kind == Kind::Fixed; }
  int64_t getFixed() const {
    assert(isFixed() && "known only at run time");
    return payload;
  }
  /// The place in `BundlePlan::symbols` or `BundlePlan::values`.
  unsigned getIndex() const {
    assert(!isFixed() && "refers to nothing");
    return payload;
  }

  bool operator==(Amount other) const {
    return kind == other.kind && payload == other.payload;
  }

private:
  Amount(Kind kind, int64_t payload) : kind(kind), payload(payload) {}

  Kind kind;
  int64_t payload;
};

/// A number that is known only at run time, such as `batch`.
struct Symbol {
  /// What sets it: a dimension of an input, a `ReadStep`, a `WhileStep` or an
  /// `Alias`; or the session, which numbers its runs for random operators.
  enum class Source { Shape, Buffer, Loop, Alias, Run };

  std::string name;
  Source source = Source::Shape;
  /// Both are included. A run that goes outside them fails.
  int64_t min = 0;
  int64_t max = INT32_MAX;
};

/// `name = op(lhs, rhs)`, where an operand that is a value is an earlier one.
struct DerivedValue {
  enum class Op { Add, Subtract, Multiply, FloorDivide, CeilDivide, Min, Max };

  std::string name;
  Op op = Op::Add;
  Amount lhs, rhs;
};

struct Condition {
  enum class Test { Less, LessOrEqual, Equal, NotEqual };

  Amount lhs;
  Test test = Test::Equal;
  Amount rhs;
};

/// Holds if all its conditions do.
using Guard = std::vector<Condition>;

/// What the inputs' shapes must satisfy, beyond the symbols' bounds.
struct Requirement {
  Condition condition;
  /// The error of a run in which it does not hold.
  std::string message;
};

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// An input or an output of a model.
struct Port {
  static constexpr int64_t kDynamic = -1;

  std::string name;
  /// Has `kDynamic` for each dimension that is not fixed.
  TensorSpec spec;
  /// The size of each `kDynamic` dimension, in order.
  std::vector<Amount> dynamicSizes;

  bool isFixed() const { return dynamicSizes.empty(); }
  Amount getDimension(unsigned axis) const;
  /// Whether `shape` has the port's rank and its fixed dimensions.
  bool acceptsShape(llvm::ArrayRef<int64_t> shape) const;
  /// As in `?x3xf32`.
  std::string describeType() const;
};

/// An output that may be in the same memory as an input.
struct Alias {
  unsigned input = 0;
  unsigned output = 0;
  /// The kernels update the input in place. If the caller keeps the two apart,
  /// a run begins by copying the input into the output's memory.
  bool isRequired = false;
  /// Set to 1 if the two have one address and one shape. Otherwise it is 0, and
  /// the run keeps them apart.
  std::optional<unsigned> symbol = std::nullopt;
};

/// An output that a session keeps, as an input of its next run.
struct StatePair {
  unsigned input = 0;
  unsigned output = 0;
  /// The dimension that is outermost in memory, so that a cache grows at its
  /// end. The others keep their order.
  unsigned outerAxis = 0;
};

/// A range of device memory that a step uses.
struct BufferRange {
  enum class Kind { Input, Output, Weight, Scratch };

  Kind kind = Kind::Scratch;
  /// For an input or an output, which port.
  unsigned index = 0;
  /// Where it starts in the weights, in the scratch arena, or in its port.
  Amount offset;
  /// In bytes. A port's buffer may reach past its tensor, up to the next
  /// multiple of `kBufferAlignment`. If a size that is not fixed turns out to
  /// be zero, kernels may still read `kBufferAlignment` bytes.
  Amount size;

  bool isPort() const { return kind == Kind::Input || kind == Kind::Output; }
  bool isReadOnly() const {
    return kind == Kind::Input || kind == Kind::Weight;
  }
};

/// Ports, the weights and the scratch arena start at a multiple of this.
constexpr uint64_t kBufferAlignment = 256;

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

/// A kernel argument that points to `BundlePlan::buffers[index]`.
struct BufferArgument {
  unsigned index;
};

/// A kernel argument passed by value. Its type is at least a byte wide.
struct ScalarArgument {
  ElementType type;
  uint64_t bits;
};

/// A symbol or a value, passed as an integer of `type`, in which it must fit.
struct AmountArgument {
  ElementType type;
  Amount amount;
};

/// A kernel argument that points to the 32-bit status word of
/// `BundlePlan::checks[index]`. The words of the later checks follow it.
struct CheckArgument {
  unsigned index;
};

/// A pointer to integers of `type` that hold `amounts`. Unlike an argument's
/// own value, they can change while a recorded launch stays as it is.
struct TableArgument {
  ElementType type;
  std::vector<Amount> amounts;
};

using Argument = std::variant<BufferArgument, ScalarArgument, AmountArgument,
                              CheckArgument, TableArgument>;

struct Launch {
  /// The kernel's symbol, without `.kd`.
  std::string kernel;
  /// Workgroups along x, y and z. On a CPU, x counts work items. A launch whose
  /// grid turns out to be empty is skipped.
  std::array<Amount, 3> grid = {1, 1, 1};
  /// Threads of a workgroup along x, y and z.
  std::array<uint32_t, 3> block = {1, 1, 1};
  /// Dynamic LDS, on top of what the kernel's descriptor asks for. On a CPU,
  /// the workspace of each thread.
  Amount ldsBytes;
  std::vector<Argument> arguments;
  /// The multiply-adds that the problem needs, before padding to whole tiles,
  /// or zero if unknown. Only profiles use it.
  Amount usefulMultiplyAdds;
  /// The model's nodes that it computes, the costliest first. Only profiles use
  /// them.
  std::vector<std::string> nodes;
  /// Whether more workgroups along x may be launched, which then do nothing.
  bool isGridOpen = false;

  /// Lays the arguments out as a GPU's kernel reads them, each naturally
  /// aligned. `words` has the address or the bits of each.
  void packArguments(llvm::ArrayRef<uint64_t> words,
                     llvm::SmallVectorImpl<uint8_t> &packed) const;
};

//===----------------------------------------------------------------------===//
// Programs
//===----------------------------------------------------------------------===//

struct LaunchStep {
  unsigned launch = 0;
};

/// Copies one buffer to another of the same size.
struct CopyStep {
  unsigned from = 0;
  unsigned to = 0;
};

/// Waits for the device, and sets `symbol` to the integer that starts `buffer`.
struct ReadStep {
  unsigned symbol = 0;
  unsigned buffer = 0;
  ElementType type = ElementType::I64;
  /// Unless this holds, nothing is read, and the symbol is set to `otherwise`.
  Guard guard = {};
  Amount otherwise = 0;
  /// What must hold once it is set.
  std::vector<Requirement> requirements = {};
};

/// Runs the first of `programs` whose guard holds.
struct CallStep {
  std::vector<unsigned> programs;
};

/// A branch with no programs does nothing.
struct IfStep {
  Guard condition;
  CallStep whenTrue, whenFalse;
};

/// `for (counter = 0; condition; ++counter) body`. The bounds of the symbol
/// `counter` limit the iterations.
struct WhileStep {
  Guard condition;
  unsigned counter = 0;
  CallStep body;
};

struct Program {
  using Step =
      std::variant<LaunchStep, CopyStep, ReadStep, CallStep, IfStep, WhileStep>;

  std::string name;
  Guard guard;
  /// They call only programs that come later in the plan.
  std::vector<Step> steps;
};

/// All of a bundle but its code and its weights.
struct BundlePlan {
  /// A target id such as `gfx942`, `gfx942:sramecc+:xnack-` or `cpu:avx2`.
  std::string target;
  /// The architecture and the features that a CPU needs to run the kernels.
  std::vector<std::string> cpuFeatures;

  std::vector<Symbol> symbols;
  std::vector<DerivedValue> values;
  std::vector<Requirement> requirements;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Alias> aliases;
  std::vector<StatePair> states;
  std::vector<BufferRange> buffers;
  /// For each status word, the error of a run in which a kernel sets it.
  std::vector<std::string> checks;
  std::vector<Launch> launches;
  std::vector<Program> programs;
  /// What a run does.
  CallStep entry = {{0}};

  /// If there is no program, adds one that runs all the launches in order.
  void addDefaultProgram();

  /// Whether a launch has a table, and so sizes that are likely to keep
  /// growing.
  bool hasTables() const;

  /// The bytes that the scratch buffers of fixed offset and size span.
  uint64_t getScratchSize() const;

  /// The name of a symbol or a value.
  llvm::StringRef getName(Amount amount) const;
  /// As in `input 'x'`, or `output 1` for one with no name.
  std::string describeInput(unsigned index) const;
  std::string describeOutput(unsigned index) const;
  /// The port that a buffer is part of, or else as in `scratch buffer 3`.
  std::string describeBuffer(unsigned index) const;
};

} // namespace qdq

#endif // QDQ_RUNTIME_PLAN_H
