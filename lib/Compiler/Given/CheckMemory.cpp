//===- CheckMemory.cpp - Finds tensors that a plan would overwrite --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A plan's ops are in SSA form, but its tensors share memory. So moving a
// dispatch, or giving a tensor another reader, can break it and still verify.

#include "Compiler/Given/Checks.h"
#include "QDQ/Dialect/Plan/Programs.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace qdq;

namespace {
/// An op that reads tensors, and writes each result into a destination.
struct Step {
  ValueRange inputs, destinations;
};

struct ByteRange {
  Extent begin, end;
};

class MemoryChecker {
public:
  explicit MemoryChecker(func::FuncOp function) : body(function.front()) {}
  LogicalResult run();

private:
  LogicalResult checkResults();
  LogicalResult checkDestination(Operation *op, Value destination);
  LogicalResult write(Operation *op, Step step);
  LogicalResult checkFrame(plan::ProgramCall call);
  std::optional<ByteRange> getScratchBytes(Value tensor) const;
  bool mayOverlap(Value lhs, Value rhs) const;

  Block &body;
  /// For the memory of each of the function's results, that result's number.
  DenseMap<Value, unsigned> resultNumbers;
  DenseMap<Value, Operation *> lastUsers;
  /// The tensors that are still to be used.
  SmallVector<Value> live;
};
} // namespace

static std::optional<Step> getStep(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Step>>(op)
      .Case<plan::DispatchOp, plan::LaunchOp>([](auto call) {
        return Step{call.getInputs(), call.getDestinations()};
      })
      .Case([](plan::ProgramCall call) {
        return Step{call.getInputs(),
                    OperandRange(call.getDestinationsMutable())};
      })
      .Case<plan::ReadOp, plan::ReuseOp, func::ReturnOp>(
          [](Operation *reader) { return Step{reader->getOperands(), {}}; })
      .Default(std::nullopt);
}

/// The argument or the op that names the memory which `tensor` is in.
static Value findHome(Value tensor) {
  while (auto result = dyn_cast<OpResult>(tensor)) {
    std::optional<Step> step = getStep(result.getOwner());
    if (!step)
      break;
    if (auto reuse = dyn_cast<plan::ReuseOp>(result.getOwner()))
      tensor = reuse.getCopy() ? reuse.getCopy() : reuse.getArgument();
    else
      tensor = step->destinations[result.getResultNumber()];
  }
  return tensor;
}

static bool isWritten(Value tensor) {
  return isa<OpResult>(tensor) && getStep(tensor.getDefiningOp());
}

static std::string describe(Value tensor) {
  if (Operation *op = tensor.getDefiningOp())
    return "the result of " + op->getName().getStringRef().str();
  return "argument " +
         std::to_string(cast<BlockArgument>(tensor).getArgNumber());
}

/// A tensor with no elements needs no place.
static bool isEmpty(Value tensor) {
  return plan::hasExtents(tensor.getType()) &&
         plan::getStorageBytes(tensor.getType()) == 0;
}

static LogicalResult checkAlignment(Operation *op, const Extent &offset) {
  if (offset.getDivisor() % kBufferAlignment == 0)
    return success();
  return op->emitOpError("expected an offset that is a multiple of ")
         << kBufferAlignment << ", but got " << offset.str();
}

static LogicalResult reportOverwrite(Operation *op, Value tensor,
                                     Operation *lastUser) {
  InFlightDiagnostic error =
      op->emitOpError("overwrites a tensor that is still needed; run "
                      "--plan-memory to give each its place again");
  error.attachNote(tensor.getLoc()) << "that tensor is given here";
  if (lastUser)
    error.attachNote(lastUser->getLoc()) << "and is last used here";
  return error;
}

/// Tries a small and a large value of each symbol. A proof would refuse valid
/// plans, whose offsets are sums of maxima.
static bool canBePositive(const Extent &extent) {
  SetVector<StringRef> names;
  names.insert("");
  extent.forEachSymbol(
      [&](const Extent::Factor &symbol) { names.insert(symbol.name); });
  auto isPositive = [&](StringRef name, int64_t own, int64_t others) {
    return isLess(0, extent.substitute([&](const Extent::Factor &symbol) {
      return std::clamp(symbol.name == name ? own : others, symbol.min,
                        symbol.max);
    }));
  };
  constexpr int64_t kSmall = 1, kLarge = 1000;
  return llvm::any_of(names, [&](StringRef name) {
    return isPositive(name, kSmall, kLarge) || isPositive(name, kLarge, kSmall);
  });
}

static bool overlap(const ByteRange &lhs, const ByteRange &rhs) {
  return !isAtMost(lhs.end, rhs.begin) && !isAtMost(rhs.end, lhs.begin) &&
         canBePositive(minimum(lhs.end, rhs.end) -
                       maximum(lhs.begin, rhs.begin));
}

/// Positive in the runs in which `tensor` has its elements.
static Extent countWriters(Value tensor) {
  Extent count = 0;
  while (auto dispatch = tensor.getDefiningOp<plan::DispatchOp>()) {
    count += dispatch.getGuard();
    tensor =
        dispatch.getDestinations()[cast<OpResult>(tensor).getResultNumber()];
    if (!isWritten(tensor))
      return count;
  }
  return 1;
}

static LogicalResult checkInputs(Operation *op, ValueRange inputs) {
  auto dispatch = dyn_cast<plan::DispatchOp>(op);
  Extent guard = dispatch ? dispatch.getGuard() : 1;
  if (canBePositive(-guard) || canBePositive(guard - 1))
    return op->emitOpError("expected a guard of 0 or 1, but got ")
           << guard.str();
  for (Value input : inputs) {
    if (isEmpty(input))
      continue;
    if (!isa<BlockArgument>(input) && !isWritten(input) &&
        !input.getDefiningOp<plan::WeightOp>())
      return op->emitOpError("expected to read an argument, a plan.weight or a "
                             "kernel's result, but got ")
             << describe(input);
    if (canBePositive(guard - countWriters(input)))
      return op->emitOpError("reads a tensor that a guard may leave unwritten");
  }
  return success();
}

std::optional<ByteRange> MemoryChecker::getScratchBytes(Value tensor) const {
  Value home = findHome(tensor);
  auto scratch = home.getDefiningOp<plan::ScratchOp>();
  // A tensor that is returned moves to the caller's buffer.
  if (!scratch || resultNumbers.contains(home))
    return std::nullopt;
  Extent offset = scratch.getOffset();
  return ByteRange{offset, offset + plan::getStorageBytes(scratch.getType())};
}

bool MemoryChecker::mayOverlap(Value lhs, Value rhs) const {
  std::optional<ByteRange> left = getScratchBytes(lhs),
                           right = getScratchBytes(rhs);
  return left && right ? overlap(*left, *right)
                       : findHome(lhs) == findHome(rhs);
}

/// The called functions may write to all the scratch from the frame on.
LogicalResult MemoryChecker::checkFrame(plan::ProgramCall call) {
  if (failed(checkAlignment(call, call.getFrame())))
    return failure();
  for (Value tensor : live)
    if (std::optional<ByteRange> bytes = getScratchBytes(tensor);
        bytes && overlap(*bytes, {call.getFrame(), bytes->end}))
      return reportOverwrite(call, tensor, lastUsers.lookup(tensor));
  return success();
}

LogicalResult MemoryChecker::checkResults() {
  Operation *terminator = body.getTerminator();
  for (auto [number, tensor] : llvm::enumerate(terminator->getOperands())) {
    if (isEmpty(tensor))
      continue;
    if (!isWritten(tensor))
      return terminator->emitOpError("expected a kernel to write result ")
             << number << ", but got " << describe(tensor);
    if (auto [first, isNew] =
            resultNumbers.try_emplace(findHome(tensor), number);
        !isNew)
      return terminator->emitOpError("expected results ")
             << first->second << " and " << number
             << " to have memory of their own";
  }
  for (auto reuse : body.getOps<plan::ReuseOp>())
    if (!resultNumbers.contains(findHome(reuse)))
      return reuse.emitOpError(
          "expected to become one of the function's results");
  return success();
}

LogicalResult MemoryChecker::checkDestination(Operation *op,
                                              Value destination) {
  if (auto output = destination.getDefiningOp<plan::OutputOp>()) {
    if (!resultNumbers.contains(output))
      return output.emitOpError("expected to be returned; a tensor that is not "
                                "needs a plan.scratch or a tensor.empty");
  } else if (auto scratch = destination.getDefiningOp<plan::ScratchOp>()) {
    return checkAlignment(scratch, scratch.getOffset());
  } else if (!isWritten(destination) &&
             !isa_and_present<plan::StatusOp, plan::ArenaOp>(
                 destination.getDefiningOp())) {
    return op->emitOpError("expected a destination in the plan's own "
                           "memory, but got ")
           << describe(destination);
  }
  return success();
}

/// A kernel may still read an input when it has begun to write. Only the tensor
/// that it updates in place may be both.
LogicalResult MemoryChecker::write(Operation *op, Step step) {
  for (auto [result, destination] :
       llvm::zip(op->getResults(), step.destinations)) {
    if (isEmpty(result))
      continue;
    if (failed(checkDestination(op, destination)))
      return failure();
    if (!plan::getMeasures(result).empty() &&
        (!destination.getDefiningOp<plan::ArenaOp>() ||
         resultNumbers.contains(destination)))
      return op->emitOpError("expected a measured result to go to a "
                             "plan.arena, and not to be returned");
    if (findHome(destination).getDefiningOp<plan::StatusOp>())
      continue;
    for (Value other : live) {
      Operation *user = lastUsers.lookup(other);
      if ((other != destination || user != op) &&
          mayOverlap(other, destination))
        return reportOverwrite(op, other, user);
    }
    live.push_back(result);
  }
  return success();
}

LogicalResult MemoryChecker::run() {
  if (failed(checkResults()))
    return failure();
  for (Operation &op : body)
    for (Value operand : op.getOperands())
      lastUsers[operand] = &op;
  for (Operation &op : body) {
    std::optional<Step> step = getStep(&op);
    if (!step)
      continue;
    if (failed(checkInputs(&op, step->inputs)) || failed(write(&op, *step)))
      return failure();
    if (auto call = dyn_cast<plan::ProgramCall>(op);
        call && failed(checkFrame(call)))
      return failure();
    // From here on, a kernel may write to the argument's memory.
    if (auto reuse = dyn_cast<plan::ReuseOp>(op))
      live.append({reuse, reuse.getArgument()});
    llvm::erase_if(live, [&](Value tensor) {
      Operation *user = lastUsers.lookup(tensor);
      return !user || !op.isBeforeInBlock(user);
    });
  }
  return success();
}

LogicalResult qdq::checkMemory(func::FuncOp function) {
  return MemoryChecker(function).run();
}
