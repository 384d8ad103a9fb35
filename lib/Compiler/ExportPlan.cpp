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

static void exportShapes(TypeRange types, MutableArrayRef<Port> ports,
                         ValueTable &values) {
  for (auto [type, port] : llvm::zip_equal(types, ports)) {
    port.spec.shape.clear();
    for (const Extent &size : plan::getExtents(type)) {
      port.spec.shape.push_back(size.isNumber() ? size.getNumber()
                                                : Port::kDynamic);
      if (!size.isNumber())
        port.dynamicSizes.push_back(values.get(size));
    }
  }
}

LogicalResult qdq::exportPlan(func::FuncOp function, Bundle &bundle) {
  ValueTable values(bundle);
  exportShapes(function.getArgumentTypes(), bundle.inputs, values);
  exportShapes(function.getResultTypes(), bundle.outputs, values);
  for (auto op : function.getOps<plan::RequireOp>())
    bundle.requirements.push_back(
        {{0, Condition::Test::LessOrEqual, values.get(op.getSlack())},
         toUTF8(op.getMessage())});

  SmallVector<std::pair<Value, BufferRange>> weights;
  uint64_t weightsEnd = 0;
  DenseMap<Value, unsigned> bufferNumbers;
  auto getArgument = [&](Value value) -> Argument {
    while (auto launch = value.getDefiningOp<plan::LaunchOp>())
      value = launch.getDestinations()[cast<OpResult>(value).getResultNumber()];
    if (auto status = value.getDefiningOp<plan::StatusOp>())
      return addCheck(status, bundle);
    auto [entry, isNew] =
        bufferNumbers.try_emplace(value, bundle.buffers.size());
    if (!isNew)
      return BufferArgument{entry->second};

    BufferRange &buffer = bundle.buffers.emplace_back();
    buffer.size = values.get(plan::getStorageBytes(value.getType()));
    if (auto input = dyn_cast<BlockArgument>(value)) {
      buffer.kind = BufferRange::Kind::Input;
      buffer.index = input.getArgNumber();
    } else if (auto output = value.getDefiningOp<plan::OutputOp>()) {
      buffer.kind = BufferRange::Kind::Output;
      buffer.index = output.getIndex();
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
  };

  for (auto op : function.getOps<plan::LaunchOp>()) {
    Launch &launch = bundle.launches.emplace_back();
    launch.kernel = op.getKernel();
    launch.nodes = getNodeNames(op.getLoc());
    launch.grid[0] = values.get(op.getGrid());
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
  }
  bundle.addDefaultProgram();
  return writeWeights(function.getLoc(), weights, weightsEnd, bundle);
}
