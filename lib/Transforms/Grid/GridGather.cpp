//===- GridGather.cpp - How a grid follows a gather -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Grid/Grid.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

/// Marks the loops of `op` on which `value`, in its body, depends.
static void markLoops(linalg::GenericOp op, Value value,
                      llvm::SmallBitVector &loops) {
  SetVector<Value> sources;
  sources.insert(value);
  for (unsigned i = 0; i < sources.size(); ++i) {
    Value source = sources[i];
    if (source.getParentBlock() != op.getBody())
      continue;
    if (OpOperand *input = getInputOf(op, source))
      loops |= ~getUnusedDimsBitVector(op.getMatchingIndexingMap(input));
    else if (auto index = source.getDefiningOp<linalg::IndexOp>())
      loops.set(index.getDim());
    else
      sources.insert_range(source.getDefiningOp()->getOperands());
  }
}

/// Computes `value`, of the body of `op`, again where its loops have the values
/// `loops`. Only the loops on which it depends need one.
static Value recompute(LocBuilder &builder, linalg::GenericOp op, Value value,
                       ArrayRef<Value> loops, IRMapping &done) {
  if (value.getParentBlock() != op.getBody() || done.contains(value))
    return done.lookupOrDefault(value);
  if (auto index = value.getDefiningOp<linalg::IndexOp>()) {
    done.map(value, loops[index.getDim()]);
  } else if (OpOperand *input = getInputOf(op, value)) {
    SmallVector<Value> indices;
    for (AffineExpr index : op.getMatchingIndexingMap(input).getResults()) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      indices.push_back(loop ? loops[loop.getPosition()]
                             : createIndex(builder, 0));
    }
    done.map(value, tensor::ExtractOp::create(builder, input->get(), indices));
  } else {
    for (Value operand : value.getDefiningOp()->getOperands())
      recompute(builder, op, operand, loops, done);
    builder.clone(*value.getDefiningOp(), done);
  }
  return done.lookup(value);
}

llvm::Error Grid::gather(linalg::GenericOp op, tensor::ExtractOp extract) {
  ArrayRef<int64_t> newShape = getShape(op.getResult(0));
  SmallVector<unsigned> varying = getVaryingDims();
  SmallVector<llvm::SmallBitVector> dependencies(
      varying.size(), llvm::SmallBitVector(newShape.size()));
  for (auto [dim, loops] : llvm::zip_equal(varying, dependencies))
    markLoops(op, extract.getIndices()[dim], loops);

  // The result's parameters vary with each loop that an index depends on.
  // Blocks are kept where the index is a loop that no other index uses:
  // `table[ids[i], j]` needs a scale for each `i`, and keeps its blocks along
  // `j`.
  SmallVector<int64_t> newBlocks(newShape.size(), kShared), divisors;
  for (auto [dim, loops] : llvm::zip_equal(varying, dependencies)) {
    auto loop = extract.getIndices()[dim].getDefiningOp<linalg::IndexOp>();
    bool keepsBlocks =
        loop && ShapedType::isStatic(newShape[loop.getDim()]) &&
        llvm::count_if(dependencies, [&](const llvm::SmallBitVector &other) {
          return other[loop.getDim()];
        }) == 1;
    for (unsigned target : loops.set_bits())
      newBlocks[target] = keepsBlocks ? blocks[dim] : 1;
    divisors.push_back(keepsBlocks ? 1 : blocks[dim]);
    repeats |= divisors.back() > 1;
  }
  shape.assign(newShape);
  blocks = newBlocks;
  if (varying.empty())
    return llvm::Error::success();

  then([=, targets = getVaryingDims()](LocBuilder &builder,
                                       Value tensor) mutable {
    SmallVector<OpFoldResult> sizes;
    for (unsigned target : targets)
      sizes.push_back(newBlocks[target] > 1
                          ? builder.getIndexAttr(llvm::divideCeil(
                                newShape[target], newBlocks[target]))
                          : tensor::getMixedSize(builder, builder.getLoc(),
                                                 op.getOutputs()[0], target));
    Value empty =
        tensor::EmptyOp::create(builder, sizes, getElementTypeOrSelf(tensor));
    return createFromIndices(builder, empty, [&](SmallVector<Value> indices) {
      SmallVector<Value> loops(newShape.size()), sources;
      for (auto [target, index] : llvm::zip_equal(targets, indices))
        loops[target] = index;
      IRMapping done;
      for (auto [dim, divisor] : llvm::zip_equal(varying, divisors))
        sources.push_back(builder.createOrFold<arith::DivUIOp>(
            recompute(builder, op, extract.getIndices()[dim], loops, done),
            createIndex(builder, divisor)));
      return tensor::ExtractOp::create(builder, tensor, sources);
    });
  });
  shareSingleBlocks();
  return llvm::Error::success();
}
