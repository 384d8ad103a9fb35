//===- ExportPlan.cpp - Turns a plan into a bundle's launches -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/ExportPlan.h"

#include "Compiler/NodeRanks.h"
#include "Compiler/Slabs.h"
#include "Compiler/ValueTable.h"
#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "QDQ/Target/Checkpoint.h"
#include "Support/Text.h"

using namespace mlir;
using namespace qdq;

/// Evaluates the weights one at a time, each into its place.
static LogicalResult
writeWeights(Location loc, ArrayRef<std::pair<Value, BufferRange>> weights,
             uint64_t size, Bundle &bundle) {
  MutableArrayRef<uint8_t> bytes;
  if (llvm::Error error = Blob::allocate(size, bytes).moveInto(bundle.weights))
    return emitError(loc, "the weights: ") << toString(std::move(error));
  size_t done = 0;
  for (auto [value, buffer] : weights)
    if (failed(checkpoint(loc.getContext(), "packing weights", done++,
                          weights.size())) ||
        failed(evaluateInSlabs(value, bytes.slice(buffer.offset.getFixed(),
                                                  buffer.size.getFixed()))))
      return failure();
  return success();
}

static CheckArgument addCheck(plan::StatusOp status, Bundle &bundle) {
  unsigned index = status.getIndex();
  if (index >= bundle.checks.size())
    bundle.checks.resize(index + 1);
  // Names are the user's, and the plan is JSON.
  bundle.checks[index] = toUTF8(describeLocation(status.getLoc()) + ": " +
                                status.getMessage().str());
  return {index};
}

namespace {
/// Fills in a bundle's plan from a function of launches.
class Exporter {
public:
  Exporter(func::FuncOp function, Bundle &bundle)
      : function(function), bundle(bundle), values(bundle) {}
  LogicalResult run();

private:
  void addAlias(plan::ReuseOp reuse);
  void exportShape(Type type, unsigned outerAxis, Port &port);
  void exportShapes();
  Argument getArgument(Value value);
  LaunchStep addLaunch(plan::LaunchOp op);
  ReadStep addRead(plan::ReadOp op);
  void addRequirement(plan::RequireOp op, Program &program);

  func::FuncOp function;
  Bundle &bundle;
  ValueTable values;
  SmallVector<std::pair<Value, BufferRange>> weights;
  uint64_t weightsEnd = 0;
  DenseMap<Value, unsigned> bufferNumbers, outputNumbers;
  /// For each launch that copies a cache, 1 in the runs that skip it.
  DenseMap<Operation *, Extent> skips;
};
} // namespace

/// The argument or the op that names the memory which `tensor` is in.
static Value findMemory(Value tensor) {
  while (true) {
    if (auto reuse = tensor.getDefiningOp<plan::ReuseOp>();
        reuse && reuse.getCopy())
      tensor = reuse.getCopy();
    else if (auto launch = tensor.getDefiningOp<plan::LaunchOp>())
      tensor =
          launch.getDestinations()[cast<OpResult>(tensor).getResultNumber()];
    else
      return tensor;
  }
}

void Exporter::addAlias(plan::ReuseOp reuse) {
  Alias &alias = bundle.aliases.emplace_back();
  alias.input = cast<BlockArgument>(reuse.getArgument()).getArgNumber();
  alias.output = outputNumbers.at(findMemory(reuse));
  for (StatePair &state : bundle.states)
    if (state.output == alias.output)
      state.outerAxis = reuse.getOuterAxis();
  alias.isRequired = !reuse.getCopy();
  if (alias.isRequired)
    return;

  Extent isShared =
      Extent::getSymbol("%in place " + std::to_string(alias.output), 0, 1);
  alias.symbol = values.define(isShared, Symbol::Source::Alias);
  // The copy has a launch for each of its variants.
  for (auto launch = reuse.getCopy().getDefiningOp<plan::LaunchOp>(); launch;
       launch = launch.getDestinations()[0].getDefiningOp<plan::LaunchOp>())
    skips[launch] = isShared;
}

/// A port has the model's shape, whichever axis is outermost in memory.
void Exporter::exportShape(Type type, unsigned outerAxis, Port &port) {
  Extents shape = plan::getExtents(type);
  if (outerAxis != 0)
    std::rotate(shape.begin(), shape.begin() + 1,
                shape.begin() + outerAxis + 1);
  port.spec.shape.clear();
  for (const Extent &size : shape) {
    port.spec.shape.push_back(size.isNumber() ? size.getNumber()
                                              : Port::kDynamic);
    if (!size.isNumber())
      port.dynamicSizes.push_back(values.get(size));
  }
}

void Exporter::exportShapes() {
  SmallVector<unsigned> inputAxes(bundle.inputs.size()),
      outputAxes(bundle.outputs.size());
  for (const StatePair &state : bundle.states)
    inputAxes[state.input] = outputAxes[state.output] = state.outerAxis;
  for (auto [type, axis, port] :
       llvm::zip_equal(function.getArgumentTypes(), inputAxes, bundle.inputs))
    exportShape(type, axis, port);
  for (auto [type, axis, port] :
       llvm::zip_equal(function.getResultTypes(), outputAxes, bundle.outputs))
    exportShape(type, axis, port);
}

Argument Exporter::getArgument(Value value) {
  value = findMemory(value);
  if (auto status = value.getDefiningOp<plan::StatusOp>())
    return addCheck(status, bundle);
  auto [entry, isNew] = bufferNumbers.try_emplace(value, bundle.buffers.size());
  if (!isNew)
    return BufferArgument{entry->second};

  BufferRange &buffer = bundle.buffers.emplace_back();
  buffer.size = values.get(plan::getStorageBytes(value.getType()));
  if (auto input = dyn_cast<BlockArgument>(value)) {
    buffer.kind = BufferRange::Kind::Input;
    buffer.index = input.getArgNumber();
  } else if (outputNumbers.contains(value)) {
    buffer.kind = BufferRange::Kind::Output;
    buffer.index = outputNumbers.at(value);
  } else if (auto weight = value.getDefiningOp<plan::WeightOp>()) {
    buffer.kind = BufferRange::Kind::Weight;
    buffer.offset = llvm::alignTo(weightsEnd, kBufferAlignment);
    weightsEnd = buffer.offset.getFixed() + buffer.size.getFixed();
    weights.emplace_back(weight.getValue(), buffer);
  } else {
    buffer.offset =
        values.get(value.getDefiningOp<plan::ScratchOp>().getOffset());
  }
  return BufferArgument{entry->second};
}

LaunchStep Exporter::addLaunch(plan::LaunchOp op) {
  Launch &launch = bundle.launches.emplace_back();
  launch.kernel = op.getKernel();
  launch.nodes = getNodeNames(op.getLoc());
  launch.grid[0] = values.get(op.getGrid() * (1 - skips.lookup(op)));
  launch.grid[1] = values.get(op.getGridY().value_or(1));
  launch.block[0] = op.getBlock();
  launch.ldsBytes = values.get(op.getWorkspace());
  launch.usefulMultiplyAdds = values.get(op.getMultiplyAdds());
  for (Value operand :
       llvm::concat<Value>(op.getInputs(), op.getDestinations()))
    launch.arguments.push_back(getArgument(operand));
  ElementType type =
      op.getSizeBits() == 32 ? ElementType::I32 : ElementType::I64;
  if (ArrayAttr sizes = op.getSizesAttr())
    for (Attribute size : sizes)
      launch.arguments.push_back(
          AmountArgument{type, values.get(plan::getExtent(size))});
  if (ArrayAttr sizes = op.getTableAttr()) {
    TableArgument table{type, {}};
    for (Attribute size : sizes)
      table.amounts.push_back(values.get(plan::getExtent(size)));
    launch.arguments.emplace_back(std::move(table));
  }
  launch.isGridOpen = op.getOpenGrid();
  return {unsigned(bundle.launches.size() - 1)};
}

ReadStep Exporter::addRead(plan::ReadOp op) {
  ReadStep step{values.define(op.getSymbol(), Symbol::Source::Buffer),
                std::get<BufferArgument>(getArgument(op.getSource())).index};
  if (op.getSource().getType().getElementType().isInteger(32))
    step.type = ElementType::I32;
  if (op.getSkip() != 0) {
    step.guard = {{values.get(op.getSkip()), Condition::Test::Equal, 0}};
    step.otherwise = values.get(op.getOtherwise());
  }
  return step;
}

/// It is checked as soon as all its symbols are known.
void Exporter::addRequirement(plan::RequireOp op, Program &program) {
  llvm::SmallDenseSet<unsigned> symbols;
  op.getSlack().forEachSymbol([&](const Extent::Factor &symbol) {
    symbols.insert(
        values.get(Extent::getSymbol(symbol.name, symbol.min, symbol.max))
            .getIndex());
  });
  std::vector<Requirement> *requirements = &bundle.requirements;
  for (Program::Step &step : program.steps)
    if (auto *read = std::get_if<ReadStep>(&step);
        read && symbols.contains(read->symbol))
      requirements = &read->requirements;
  requirements->push_back(
      {{0, Condition::Test::LessOrEqual, values.get(op.getSlack())},
       toUTF8(op.getMessage())});
}

LogicalResult Exporter::run() {
  for (OpOperand &result : function.front().getTerminator()->getOpOperands())
    outputNumbers[findMemory(result.get())] = result.getOperandNumber();
  for (auto reuse : function.getOps<plan::ReuseOp>())
    addAlias(reuse);
  exportShapes();

  Program &program = bundle.programs.emplace_back(Program{"main"});
  for (Operation &op : function.front()) {
    if (auto launch = dyn_cast<plan::LaunchOp>(op))
      program.steps.emplace_back(addLaunch(launch));
    else if (auto read = dyn_cast<plan::ReadOp>(op))
      program.steps.emplace_back(addRead(read));
  }
  for (auto op : function.getOps<plan::RequireOp>())
    addRequirement(op, program);
  return writeWeights(function.getLoc(), weights, weightsEnd, bundle);
}

LogicalResult qdq::exportPlan(func::FuncOp function, Bundle &bundle) {
  return Exporter(function, bundle).run();
}
