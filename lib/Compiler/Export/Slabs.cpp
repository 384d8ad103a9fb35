//===- Slabs.cpp - Computes a large constant piece by piece ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Export/Slabs.h"

#include "Analysis/OpSemantics.h"
#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace qdq;

/// Whatever the slabs share is computed once for each, so they must be few.
constexpr int64_t kMaxSlabs = 32;
/// Shared subexpressions are copied, so their number needs a bound.
constexpr int kMaxOps = 256;

static SmallVector<int64_t> with(ArrayRef<int64_t> values, unsigned position,
                                 int64_t value) {
  SmallVector<int64_t> result(values);
  result[position] = value;
  return result;
}

namespace {
/// A range of indices of one dimension.
struct Slab {
  unsigned dim;
  int64_t begin, size;

  RankedTensorType getTypeIn(Value tensor) const {
    return RankedTensorType::get(with(getStaticShape(tensor), dim, size),
                                 getElementTypeOrSelf(tensor));
  }
};

/// Moves a slice up through the ops that define a tensor. Upstream's tiling
/// stops at reshapes, which every reordered weight has.
class Slicer {
public:
  explicit Slicer(OpBuilder &builder) : builder(builder) {}

  Value slice(Value tensor, Slab slab);

private:
  Value extract(Value tensor, Slab slab);
  Value sliceOp(linalg::GenericOp op, Slab slab);
  Value sliceOp(tensor::ExpandShapeOp op, Slab slab);
  Value sliceOp(tensor::CollapseShapeOp op, Slab slab);
  Value sliceOp(tensor::ExtractSliceOp op, Slab slab);
  Value sliceOp(tensor::PadOp op, Slab slab);
  Value sliceOp(tensor::ConcatOp op, Slab slab);

  /// A copy of `op`, on another first operand, that gives `slab`.
  template <typename Op>
  Op cloneOn(Op op, Value source, Slab slab) {
    auto clone = cast<Op>(builder.clone(*op));
    clone->setOperand(0, source);
    clone->getResult(0).setType(slab.getTypeIn(op->getResult(0)));
    return clone;
  }

  OpBuilder &builder;
  int numOps = 0;
};
} // namespace

/// The first of the `dims` that is longer than 1, or else the last.
static unsigned findOutermost(ArrayRef<int64_t> shape, ArrayRef<int64_t> dims) {
  return *llvm::find_if(dims.drop_back(),
                        [&](int64_t dim) { return shape[dim] != 1; });
}

/// The elements that one index of `dim` covers within its group.
static int64_t getInnerSize(ArrayRef<int64_t> shape, ArrayRef<int64_t> group,
                            unsigned dim) {
  return llvm::product_of(shape.slice(dim + 1, group.back() - dim));
}

Value Slicer::extract(Value tensor, Slab slab) {
  RankedTensorType type = slab.getTypeIn(tensor);
  SmallVector<int64_t> zeros(type.getRank(), 0), ones(type.getRank(), 1);
  return tensor::ExtractSliceOp::create(
      builder, tensor.getLoc(), type, tensor, ValueRange(), ValueRange(),
      ValueRange(), with(zeros, slab.dim, slab.begin), type.getShape(), ones);
}

Value Slicer::slice(Value tensor, Slab slab) {
  if (slab.size == getStaticShape(tensor)[slab.dim])
    return tensor;
  if (slab.size == 0)
    return tensor::EmptyOp::create(builder, tensor.getLoc(),
                                   slab.getTypeIn(tensor), ValueRange());
  if (++numOps > kMaxOps || !tensor.getDefiningOp())
    return {};
  return TypeSwitch<Operation *, Value>(tensor.getDefiningOp())
      .Case<arith::ConstantOp, tensor::EmptyOp, linalg::FillOp>(
          [&](auto) { return extract(tensor, slab); })
      .Case<linalg::GenericOp, tensor::ExpandShapeOp, tensor::CollapseShapeOp,
            tensor::ExtractSliceOp, tensor::PadOp, tensor::ConcatOp>(
          [&](auto op) { return sliceOp(op, slab); })
      .Default(Value());
}

Value Slicer::sliceOp(linalg::GenericOp op, Slab slab) {
  auto loop = dyn_cast<AffineDimExpr>(
      op.getIndexingMapsArray().back().getResult(slab.dim));
  auto readsLoop = [&](linalg::IndexOp index) {
    return index.getDim() == loop.getPosition();
  };
  if (op.getNumResults() != 1 || !loop ||
      llvm::any_of(op.getBody()->getOps<linalg::IndexOp>(), readsLoop))
    return {};

  SmallVector<Value> operands = op.getOperands();
  for (auto [operand, map] :
       llvm::zip_equal(operands, op.getIndexingMapsArray())) {
    for (auto [dim, index] : llvm::enumerate(map.getResults())) {
      if (!index.isFunctionOfDim(loop.getPosition()))
        continue;
      if (index != loop ||
          !(operand = slice(operand, {unsigned(dim), slab.begin, slab.size})))
        return {};
    }
  }
  Operation *clone = cloneOn(op, operands.front(), slab);
  clone->setOperands(operands);
  return clone->getResult(0);
}

Value Slicer::sliceOp(tensor::ExpandShapeOp op, Slab slab) {
  ArrayRef<int64_t> shape = getStaticShape(op);
  unsigned dim = op.getCorrespondingSourceDim(slab.dim);
  ReassociationIndices group = op.getReassociationIndices()[dim];
  if (findOutermost(shape, group) != slab.dim)
    return {};
  int64_t inner = getInnerSize(shape, group, slab.dim);
  Value source =
      slice(op.getSrc(), {dim, slab.begin * inner, slab.size * inner});
  if (!source)
    return {};
  tensor::ExpandShapeOp clone = cloneOn(op, source, slab);
  clone.setStaticOutputShape(getStaticShape(clone));
  return clone;
}

/// Takes the whole indices of the source that cover the slab, then trims them.
Value Slicer::sliceOp(tensor::CollapseShapeOp op, Slab slab) {
  ArrayRef<int64_t> shape = getStaticShape(op.getSrc());
  ReassociationIndices group = op.getReassociationIndices()[slab.dim];
  unsigned dim = findOutermost(shape, group);
  int64_t inner = getInnerSize(shape, group, dim), first = slab.begin / inner;
  int64_t count = llvm::divideCeilSigned(slab.begin + slab.size, inner) - first;
  Value source = slice(op.getSrc(), {dim, first, count});
  if (!source)
    return {};
  Value cover = cloneOn(op, source, {slab.dim, first * inner, count * inner});
  return extract(cover, {slab.dim, slab.begin % inner, slab.size});
}

Value Slicer::sliceOp(tensor::ExtractSliceOp op, Slab slab) {
  if (op->getNumOperands() != 1 || op.getDroppedDims().any() ||
      op.getStaticStrides()[slab.dim] != 1)
    return {};
  int64_t begin = op.getStaticOffsets()[slab.dim] + slab.begin;
  Value source = slice(op.getSource(), {slab.dim, begin, slab.size});
  if (!source)
    return {};
  tensor::ExtractSliceOp clone = cloneOn(op, source, slab);
  clone.setStaticOffsets(with(op.getStaticOffsets(), slab.dim, 0));
  clone.setStaticSizes(getStaticShape(clone));
  return clone;
}

Value Slicer::sliceOp(tensor::PadOp op, Slab slab) {
  if (op->getNumOperands() != 1)
    return {};
  int64_t extent = getStaticShape(op.getSource())[slab.dim];
  int64_t begin = slab.begin - op.getStaticLow()[slab.dim];
  int64_t first = std::clamp<int64_t>(begin, 0, extent);
  int64_t count = std::clamp<int64_t>(begin + slab.size, 0, extent) - first;
  Value source = slice(op.getSource(), {slab.dim, first, count});
  if (!source)
    return {};
  int64_t low = std::clamp<int64_t>(-begin, 0, slab.size);
  tensor::PadOp clone = cloneOn(op, source, slab);
  clone.setStaticLow(with(op.getStaticLow(), slab.dim, low));
  clone.setStaticHigh(
      with(op.getStaticHigh(), slab.dim, slab.size - low - count));
  return clone;
}

Value Slicer::sliceOp(tensor::ConcatOp op, Slab slab) {
  SmallVector<Value> parts;
  int64_t begin = slab.begin;
  for (Value input : op.getInputs()) {
    int64_t extent = getStaticShape(input)[slab.dim];
    int64_t first = std::clamp<int64_t>(begin, 0, extent);
    int64_t count = std::clamp<int64_t>(begin + slab.size, 0, extent) - first;
    parts.push_back(slice(input, {slab.dim, first, count}));
    if (!parts.back())
      return {};
    if (slab.dim == op.getDim())
      begin -= extent;
  }
  return tensor::ConcatOp::create(builder, op.getLoc(), op.getDim(), parts);
}

Value qdq::createSlab(OpBuilder &builder, Value tensor, unsigned dim,
                      int64_t begin, int64_t size) {
  return Slicer(builder).slice(tensor, {dim, begin, size});
}

static LogicalResult evaluateInto(Value tensor, uint8_t *destination) {
  FailureOr<Tensor> result = evaluateConstant(tensor);
  if (succeeded(result))
    llvm::copy(result->getBytes(), destination);
  return result;
}

LogicalResult qdq::evaluateInSlabs(Value tensor,
                                   MutableArrayRef<uint8_t> destination,
                                   size_t slabBytes) {
  ArrayRef<int64_t> shape = getStaticShape(tensor);
  if (destination.size() <= slabBytes || shape.empty())
    return evaluateInto(tensor, destination.data());

  unsigned dim =
      findOutermost(shape, llvm::to_vector(llvm::seq<int64_t>(shape.size())));
  int64_t count = std::min<int64_t>(
      llvm::divideCeil(destination.size(), slabBytes), kMaxSlabs);
  int64_t rowBits = getNumElements(tensor).getNumber() / shape[dim] *
                    plan::getStorageBits(tensor.getType());
  // Each slab starts on a byte.
  int64_t rows = llvm::alignTo(llvm::divideCeilSigned(shape[dim], count),
                               rowBits % 8 ? 8 : 1);

  Operation *definition = tensor.getDefiningOp();
  Operation *next = definition->getNextNode();
  OpBuilder builder(next);
  for (int64_t begin = 0; begin < shape[dim]; begin += rows) {
    llvm::scope_exit eraseSlab([&] {
      while (next->getPrevNode() != definition)
        next->getPrevNode()->erase();
    });
    Value slab = createSlab(builder, tensor, dim, begin,
                            std::min(rows, shape[dim] - begin));
    if (!slab)
      return evaluateInto(tensor, destination.data());
    if (failed(evaluateInto(slab, &destination[begin * rowBits / 8])))
      return failure();
  }
  return success();
}
