//===- OperandSource.cpp - How a matmul's operand lies in memory ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Matmul/OperandSource.h"

#include "Conversion/LinalgToGPU/Builder/GPUBuilder.h"
#include "Dialect/Plan/Transforms/Partition.h"

using namespace mlir;
using namespace qdq;

constexpr int64_t kMaxWidth = 32;
/// A mask, a subtraction and a multiplication, each for two f16 at once.
constexpr double kOpsToWiden = 1.75;
/// fp8 and fp4 are decoded with integer arithmetic.
constexpr double kOpsToDecode = 10;

namespace {
/// Follows a vector of an operand down to memory, through the views and the
/// widening ops that a kernel inlines.
struct Path {
  Path(IndexSpace &space, Value operand, unsigned dim, int64_t width);

  /// Whether the vector's elements are neighbours in `tensor`.
  bool isContiguous() const;

  Value tensor;
  Indices at;
  int64_t widenings = 0;
  bool isPadded = false;
  bool crossesPadding = false;
};
} // namespace

Path::Path(IndexSpace &space, Value operand, unsigned dim, int64_t width)
    : tensor(operand) {
  Extents shape = getShape(operand);
  shape[dim] = shape[dim] / width;
  at = space.addVariables(shape);
  at[dim] = at[dim] * width + space.getLane(width);

  while (Operation *op = tensor.getDefiningOp()) {
    if (plan::isStored(op))
      return;
    if (isView(op)) {
      at = getSourceIndices(op, at);
      tensor = op->getOperand(0);
      for (auto [index, size] : llvm::zip_equal(at, getShape(tensor))) {
        isPadded |= !index.isBelow(size);
        crossesPadding |= !index.isBelow(size) && index.getLane();
      }
      continue;
    }
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (!generic || generic.getNumDpsInputs() == 0 || isReduction(op))
      return;
    Value input = op->getOperand(0);
    if (plan::getStorageBits(input.getType()) >=
            plan::getStorageBits(tensor.getType()) ||
        getNumElements(input) != getNumElements(tensor))
      return;
    at = applyMap(generic.getIndexingMapsArray().front(),
                  getLoopIndices(cast<OpResult>(tensor), at));
    tensor = input;
    ++widenings;
  }
}

bool Path::isContiguous() const {
  const Atom *lane = getLane(at);
  if (!lane || crossesPadding)
    return false;
  // Sub-byte weights are shuffled within the bytes that one access reads.
  Index position = linearize(at, getShape(tensor));
  Index distance = position.substitute(lane, lane->getWidth() - 1) -
                   position.substitute(lane, 0);
  return distance.isConstant() && isLess(0, distance.getOffset()) &&
         isLess(distance.getOffset(), 2 * lane->getWidth());
}

OperandSource::OperandSource(Value operand) : width(kMaxWidth) {
  IndexSpace space;
  Path path(space, operand, /*dim=*/2, /*width=*/1);
  bits = plan::getStorageBits(path.tensor.getType());
  opsPerElement = kOpsToWiden * double(path.widenings);
  if (path.widenings > 0 && bits <= 8 &&
      isa<FloatType>(getElementTypeOrSelf(path.tensor)))
    opsPerElement += kOpsToDecode;
  isPadded = path.isPadded;

  bool isResult = llvm::any_of(path.tensor.getUsers(), [](Operation *user) {
    return user->hasTrait<OpTrait::ReturnLike>();
  });
  if (!isResult && !isa<BlockArgument>(path.tensor))
    return;
  auto findWidth = [&](unsigned dim) {
    Extent size = getShape(operand)[dim];
    // Only the last trip along K has to deal with a ragged end.
    int64_t found =
        dim == 2 ? std::min<int64_t>(llvm::bit_floor(uint64_t(size.getMax())),
                                     kMaxWidth)
                 : getDividingWidth(size, kMaxWidth);
    while (found > 1 && !Path(space, operand, dim, found).isContiguous())
      found /= 2;
    return found;
  };
  width = findWidth(2);
  if (width == 1)
    crossWidth = findWidth(1);
}
