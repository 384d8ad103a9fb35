//===- AttachChecks.cpp - Lets kernels do the checks on the side ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Group.h"
#include "Analysis/Matmul.h"
#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Dialect/Plan/Programs.h"
#include "QDQ/Dialect/QDQ/Attention.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringSet.h"

namespace qdq {
#define GEN_PASS_DEF_ATTACHCHECKSPASS
#include "QDQ/Dialect/Plan/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using plan::CheckOp;
using plan::DispatchOp;
using plan::KernelOp;

/// A kernel with this many arguments takes no further check.
constexpr unsigned kMaxArguments = 48;

namespace {
/// Moves the checks of one function into its kernels.
class Attacher {
public:
  Attacher(func::FuncOp function, SymbolTable &symbols);
  /// Takes status words from `nextWord` on.
  void run(int64_t &nextWord);

private:
  KernelOp getKernel(DispatchOp dispatch) {
    return symbols.lookup<KernelOp>(dispatch.getKernel());
  }
  bool isLight(DispatchOp dispatch);
  bool mayMiss(DispatchOp host, Value condition) const;
  DispatchOp findHost(ValueRange inputs, Value condition);
  DispatchOp createHost();
  void attach(CheckOp check, int64_t word);

  func::FuncOp function;
  SymbolTable &symbols;
  /// The dispatches that only compute a condition, which a host will do
  /// instead.
  DenseSet<Operation *> absorbed;
  SmallVector<Operation *> reads;
  /// The symbols of the function's arguments. Data decides all others.
  llvm::StringSet<> givenSymbols;
};

struct AttachChecksPass : qdq::impl::AttachChecksPassBase<AttachChecksPass> {
  void runOnOperation() override;
};
} // namespace

Attacher::Attacher(func::FuncOp function, SymbolTable &symbols)
    : function(function), symbols(symbols),
      reads(llvm::filter_to_vector(llvm::make_pointer_range(function.front()),
                                   plan::setsSymbols)) {
  for (Type type : function.getArgumentTypes())
    if (plan::hasExtents(type))
      for (const Extent &size : plan::getExtents(type))
        size.forEachSymbol([&](const Extent::Factor &symbol) {
          givenSymbols.insert(symbol.name);
        });
  for (auto check : function.getOps<CheckOp>())
    if (auto source = check.getCondition().getDefiningOp<DispatchOp>();
        source && source->hasOneUse() && isLight(source))
      absorbed.insert(source);
}

/// Whether one thread can compute an element of the result quickly.
bool Attacher::isLight(DispatchOp dispatch) {
  double trips = 1;
  for (auto op : getKernel(dispatch).getOps<linalg::GenericOp>()) {
    if (isScheduledMatmul(op))
      return false;
    trips *= double(ReducedLoops(op).getTripCount().getMax());
  }
  return getKernel(dispatch).getOps<AttentionOp>().empty() &&
         !irregular::findUnderReshapes(getKernel(dispatch).getRoot()) &&
         dispatch.getNumResults() == 1 && trips <= kMaxUniformLength;
}

/// Whether data may leave `host` with nothing to do, and so unlaunched, while
/// `condition` has elements.
bool Attacher::mayMiss(DispatchOp host, Value condition) const {
  return llvm::any_of(getShape(host.getResult(0)), [&](const Extent &size) {
    bool isFromData = false;
    size.forEachSymbol([&](const Extent::Factor &symbol) {
      isFromData |= !givenSymbols.contains(symbol.name);
    });
    return isFromData && !isAtMost(1, size) &&
           !isMultipleOf(getNumElements(condition), size);
  });
}

/// A dispatch that runs after `inputs` are written, and that knows all the
/// sizes which `condition` does. One that reads the largest of the inputs
/// is best, since it has the threads for that much data.
DispatchOp Attacher::findHost(ValueRange inputs, Value condition) {
  auto source = condition.getDefiningOp<DispatchOp>();
  Operation *first = &function.front().front();
  for (Operation *read : reads)
    if (source && read->isBeforeInBlock(source))
      first = read;
  Value largest;
  for (Value input : inputs) {
    if (Operation *writer = input.getDefiningOp();
        writer && !writer->isBeforeInBlock(first))
      first = writer->getNextNode();
    if (!largest ||
        getNumElements(input).estimate() > getNumElements(largest).estimate())
      largest = input;
  }
  auto canHost = [&](Operation *op) {
    // A run in place skips the copy, and a guard may skip any dispatch.
    return isa<DispatchOp>(op) && cast<DispatchOp>(op).getGuard() == 1 &&
           !absorbed.contains(op) &&
           !mayMiss(cast<DispatchOp>(op), condition) &&
           llvm::none_of(op->getUsers(), llvm::IsaPred<plan::ReuseOp>) &&
           !op->isBeforeInBlock(first) && op->getNumOperands() < kMaxArguments;
  };

  Operation *host = nullptr;
  if (largest)
    for (Operation *reader : largest.getUsers())
      if (canHost(reader) && (!host || reader->isBeforeInBlock(host)))
        host = reader;
  for (Operation *op = first; op && !host; op = op->getNextNode())
    if (canHost(op))
      host = op;
  return host ? cast<DispatchOp>(host) : createHost();
}

/// Appends a dispatch whose root is one byte that nothing reads.
DispatchOp Attacher::createHost() {
  ImplicitLocOpBuilder builder(UnknownLoc::get(function.getContext()),
                               function);
  auto type = RankedTensorType::get({}, builder.getI8Type());
  auto kernel =
      KernelOp::create(builder, "checks", builder.getFunctionType({}, type));
  symbols.insert(kernel);
  builder.setInsertionPointToStart(&kernel.front());
  Value zero = arith::ConstantIntOp::create(builder, 0, /*width=*/8);
  Value empty = tensor::EmptyOp::create(builder, type, ValueRange());
  plan::ReturnOp::create(
      builder, linalg::FillOp::create(builder, zero, empty).getResult(0),
      /*partials=*/Value());

  builder.setInsertionPoint(function.front().getTerminator());
  Value destination = tensor::EmptyOp::create(builder, type, ValueRange());
  return DispatchOp::create(builder, type, kernel.getName(), destination,
                            ValueRange());
}

void Attacher::attach(CheckOp check, int64_t word) {
  Value condition = check.getCondition();
  auto source = condition.getDefiningOp<DispatchOp>();
  bool isAbsorbed = absorbed.contains(source);
  SmallVector<Value> needed = {condition};
  if (isAbsorbed)
    needed = source.getInputs();
  DispatchOp host = findHost(needed, condition);
  KernelOp kernel = getKernel(host);

  SmallVector<Value> inputs = host.getInputs(), arguments;
  for (Value input : needed) {
    size_t number = llvm::find(inputs, input) - inputs.begin();
    if (number == inputs.size()) {
      inputs.push_back(input);
      kernel.front().addArgument(input.getType(), input.getLoc());
    }
    arguments.push_back(kernel.getArgument(number));
  }

  auto terminator = cast<plan::ReturnOp>(kernel.front().getTerminator());
  ImplicitLocOpBuilder builder(check.getLoc(), terminator);
  IRMapping mapping;
  if (isAbsorbed) {
    KernelOp own = getKernel(source);
    mapping.map(own.getArguments(), arguments);
    for (Operation &op : own.front().without_terminator())
      builder.clone(op, mapping);
  }
  terminator.getFlagsMutable().append(
      plan::FlagOp::create(
          builder, isAbsorbed ? mapping.lookup(getKernel(source).getRoot())
                              : arguments.front())
          .getResult());
  kernel.setType(builder.getFunctionType(kernel.front().getArgumentTypes(),
                                         terminator->getOperandTypes()));

  builder.setInsertionPoint(host);
  SmallVector<Value> destinations = host.getDestinations();
  destinations.push_back(
      plan::StatusOp::create(builder, word, check.getMessage()));
  auto extended =
      DispatchOp::create(builder, host.getLoc(), kernel.getResultTypes(),
                         host.getKernel(), destinations, inputs);
  host->replaceAllUsesWith(extended.getResults().drop_back());
  host.erase();

  check.erase();
  if (!isAbsorbed)
    return;
  Operation *placeholder = source.getDestinations().front().getDefiningOp();
  absorbed.erase(source);
  symbols.erase(getKernel(source));
  source.erase();
  if (placeholder && isOpTriviallyDead(placeholder))
    placeholder->erase();
}

/// The words are in the order of the graph, so a cause is reported before what
/// follows from it.
void Attacher::run(int64_t &nextWord) {
  for (CheckOp check : llvm::to_vector(function.getOps<CheckOp>()))
    attach(check, nextWord++);
}

void AttachChecksPass::runOnOperation() {
  DenseSet<Attribute> seen;
  WalkResult result = getOperation().walk([&](DispatchOp op) -> WalkResult {
    if (seen.insert(op.getKernelAttr()).second)
      return WalkResult::advance();
    return op.emitOpError("expected a kernel that is not yet shared");
  });
  if (result.wasInterrupted())
    return signalPassFailure();

  SymbolTable symbols(getOperation());
  int64_t nextWord = 0;
  for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
    if (!function.isExternal())
      Attacher(function, symbols).run(nextWord);
}
