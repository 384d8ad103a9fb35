//===- EvaluateIrregular.cpp - Sorts, scans and scatters constants --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Interpreter/EvaluateIrregular.h"

#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/QDQ/Tensors.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace qdq;
using namespace qdq::interpreter;
using irregular::Combiner;

using Position = ArrayRef<int64_t>;

static uint8_t *locate(const Array &array, Position at) {
  int64_t offset = array.offset;
  for (auto [index, stride] : llvm::zip(at, array.strides))
    offset += index * stride;
  return array.data + offset * int64_t(array.elementSize);
}

/// Ignores the indices past the array's rank.
static uint64_t load(const Array &array, Position at) {
  uint64_t bits = 0;
  std::memcpy(&bits, locate(array, at), array.elementSize);
  return bits;
}

static void store(const Array &array, Position at, uint64_t bits) {
  std::memcpy(locate(array, at), &bits, array.elementSize);
}

static Array allocate(ShapedType type) {
  return Array::allocate(llvm::divideCeil(type.getElementTypeBitWidth(), 8),
                         type.getShape());
}

namespace {
/// What a combiner does with the bits of one type's elements.
class Combining {
public:
  Combining(Combiner combiner, Type elementType)
      : combiner(combiner), width(elementType.getIntOrFloatBitWidth()),
        type(*getElementType(elementType, Signedness::Signed)) {}

  /// Whether a sort puts `lhs` strictly before `rhs`.
  bool precedes(uint64_t lhs, uint64_t rhs) const {
    if (isMaximum(combiner))
      std::swap(lhs, rhs);
    if (isFloat(type))
      return !std::isnan(decode(lhs)) && !(decode(rhs) <= decode(lhs));
    return isUnsigned(combiner) ? lhs < rhs
                                : llvm::SignExtend64(lhs, width) <
                                      llvm::SignExtend64(rhs, width);
  }

  uint64_t combine(uint64_t lhs, uint64_t rhs) const {
    if (combiner == Combiner::Replace)
      return rhs;
    if (isFloat(type))
      return encodeElement(type, combineReals(decode(lhs), decode(rhs)));
    if (isMaximum(combiner) || isMinimum(combiner))
      return precedes(lhs, rhs) ? lhs : rhs;
    return (combiner == Combiner::Add ? lhs + rhs : lhs * rhs) &
           llvm::maxUIntN(width);
  }

  uint64_t getNeutral() const {
    if (combiner == Combiner::Add || combiner == Combiner::Multiply)
      return encodeElement(type, combiner == Combiner::Multiply);
    if (isFloat(type))
      return encodeElement(type, isMaximum(combiner) ? -INFINITY : INFINITY);
    uint64_t sign = isUnsigned(combiner) ? 0 : uint64_t(1) << (width - 1);
    return (isMaximum(combiner) ? 0 : llvm::maxUIntN(width)) ^ sign;
  }

  /// The element `bits` of `other`'s type, as one of this type.
  uint64_t convert(uint64_t bits, const Combining &other) const {
    return type == other.type ? bits : encodeElement(type, other.decode(bits));
  }

private:
  double decode(uint64_t bits) const { return decodeElement(type, bits); }
  /// A double has so many digits that rounding again does no harm.
  double combineReals(double lhs, double rhs) const {
    if (combiner == Combiner::Add)
      return lhs + rhs;
    if (combiner == Combiner::Multiply)
      return lhs * rhs;
    APFloat a(lhs), b(rhs);
    return (isMaximum(combiner) ? llvm::maximum(a, b) : llvm::minimum(a, b))
        .convertToDouble();
  }

  Combiner combiner;
  unsigned width;
  ElementType type;
};
} // namespace

/// The positions in the last dimension of `rows`, in order, where the others
/// are `row`.
static SmallVector<int64_t> sort(const Array &rows, Position row,
                                 const Combining &order) {
  auto positions = llvm::to_vector(llvm::seq(rows.shape.back()));
  SmallVector<int64_t> at(row);
  at.push_back(0);
  auto elements = llvm::map_to_vector(positions, [&](int64_t position) {
    at.back() = position;
    return load(rows, at);
  });
  llvm::sort(positions, [&](int64_t lhs, int64_t rhs) {
    return lhs < rhs ? !order.precedes(elements[rhs], elements[lhs])
                     : order.precedes(elements[lhs], elements[rhs]);
  });
  return positions;
}

static Array compute(irregular::TopKOp op, const Values &values) {
  Array result = allocate(op.getType());
  Combining order(op.getCombiner(), getElementTypeOrSelf(op.getInput()));
  for (int64_t row : llvm::seq(result.shape[0])) {
    SmallVector<int64_t> positions = sort(values.at(op.getInput()), row, order);
    for (int64_t i : llvm::seq(result.shape[1]))
      store(result, {row, i}, positions[i]);
  }
  return result;
}

static Array compute(irregular::ScanOp op, const Values &values) {
  Array input = values.at(op.getInput()), result = allocate(op.getType());
  Type type = op.getType().getElementType();
  Combining own(op.getCombiner(), type);
  Combining wide(op.getCombiner(), type.isF16() || type.isBF16()
                                       ? Float32Type::get(op.getContext())
                                       : type);
  for (int64_t a : llvm::seq(result.shape[0])) {
    for (int64_t b : llvm::seq(result.shape[2])) {
      uint64_t total = wide.getNeutral();
      for (int64_t j : llvm::seq(result.shape[1])) {
        int64_t i = op.getReversed() ? result.shape[1] - 1 - j : j;
        uint64_t before = total;
        total = wide.combine(total, wide.convert(load(input, {a, i, b}), own));
        store(result, {a, i, b},
              own.convert(op.getExclusive() ? before : total, wide));
      }
    }
  }
  return result;
}

static Array compute(irregular::ScatterOp op, const Values &values) {
  Array indices = values.at(op.getIndices());
  Array updates = values.at(op.getUpdates());
  Array result = values.at(op.getInit()).clone();
  Combining how(op.getCombiner(), op.getType().getElementType());
  for (int64_t a : llvm::seq(updates.shape[0]))
    for (int64_t j : llvm::seq(updates.shape[1]))
      for (int64_t b : llvm::seq(updates.shape[2]))
        if (auto i = int64_t(load(indices, {a, j, b}));
            0 <= i && i < result.shape[1])
          store(result, {a, i, b},
                how.combine(load(result, {a, i, b}), load(updates, {a, j, b})));
  return result;
}

static float loadFloat(const Array &array, Position at) {
  return llvm::bit_cast<float>(uint32_t(load(array, at)));
}

using Box = std::array<float, 4>;

static bool overlaps(const Box &lhs, const Box &rhs, float limit) {
  auto getArea = [](const Box &box) {
    return (box[2] - box[0]) * (box[3] - box[1]);
  };
  float height = std::min(lhs[2], rhs[2]) - std::max(lhs[0], rhs[0]);
  float width = std::min(lhs[3], rhs[3]) - std::max(lhs[1], rhs[1]);
  float shared = height * width;
  return height > 0 && width > 0 &&
         shared / (getArea(lhs) + getArea(rhs) - shared) > limit;
}

static Array compute(irregular::SuppressOp op, const Values &values) {
  Array boxes = values.at(op.getBoxes()), scores = values.at(op.getScores());
  Array result = allocate(op.getType());
  Combining order(Combiner::Maximum, getElementTypeOrSelf(op.getScores()));
  float limit = loadFloat(values.at(op.getMaxOverlap()), {});
  auto isCandidate = [&](Position at) {
    return !op.getMinScore() ||
           loadFloat(scores, at) > loadFloat(values.at(op.getMinScore()), {});
  };
  for (int64_t batch : llvm::seq(result.shape[0])) {
    for (int64_t kind : llvm::seq(result.shape[1])) {
      SmallVector<Box> kept;
      for (int64_t i : sort(scores, {batch, kind}, order)) {
        Box box;
        for (auto [number, coordinate] : llvm::enumerate(box))
          coordinate = loadFloat(boxes, {batch, i, int64_t(number)});
        auto count = int64_t(kept.size());
        if (count == result.shape[2] || !isCandidate({batch, kind, i}) ||
            llvm::any_of(kept, [&](const Box &other) {
              return overlaps(other, box, limit);
            }))
          continue;
        store(result, {batch, kind, count}, i);
        kept.push_back(box);
      }
      for (int64_t i : llvm::seq<int64_t>(kept.size(), result.shape[2]))
        store(result, {batch, kind, i}, UINT64_MAX);
    }
  }
  return result;
}

Array interpreter::evaluateIrregular(Operation *op, const Values &values) {
  return llvm::TypeSwitch<Operation *, Array>(op)
      .Case<irregular::TopKOp, irregular::ScanOp, irregular::ScatterOp,
            irregular::SuppressOp>(
          [&](auto typed) { return compute(typed, values); });
}
