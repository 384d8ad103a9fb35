//===- MeasureHalves.cpp - Finds how large f16 tensors become -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/PassDetail.h"
#include "Transforms/Precision/CarriedValues.h"
#include "Transforms/Precision/Half.h"
#include "Transforms/Precision/Rescaler.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

/// The greatest finite magnitude in an f32 tensor.
static Value createPeak(LocBuilder &builder, Value tensor) {
  Type f32 = builder.getF32Type();
  auto getNumber = [&](float value) -> Value {
    return arith::ConstantOp::create(builder, builder.getF32FloatAttr(value));
  };
  Value start = createRank0(builder, builder.getF32FloatAttr(0));
  AffineMap all = accessDirectly(tensor).map;
  SmallVector<utils::IteratorType> iterators(all.getNumDims(),
                                             utils::IteratorType::reduction);
  auto buildBody = [&](OpBuilder &, Location, ValueRange elements) {
    Value magnitude = math::AbsFOp::create(builder, f32, elements[0]);
    Value isFinite = arith::CmpFOp::create(builder, arith::CmpFPredicate::OLT,
                                           magnitude, getNumber(INFINITY));
    magnitude =
        arith::SelectOp::create(builder, isFinite, magnitude, getNumber(0));
    Value greatest = arith::MaximumFOp::create(builder, elements[1], magnitude);
    linalg::YieldOp::create(builder, greatest);
  };
  return linalg::GenericOp::create(builder, start.getType(), tensor, start,
                                   ArrayRef{all, all.getSubMap({})}, iterators,
                                   buildBody)
      .getResult(0);
}

namespace {
class Measurer final : public Rescaler {
public:
  explicit Measurer(const RangeAnalysis &ranges)
      : Rescaler(ranges, /*kept=*/nullptr) {}

  SmallVector<Value> peaks;

private:
  bool mustWiden(Operation *op) override {
    return findHalfValue(op) != nullptr;
  }

  Format chooseFormat(Value original, Format current) override {
    Type written = getElementTypeOrSelf(original);
    if (!written.isF16())
      return {written};
    Operation *op = original.getDefiningOp();
    // What a region computes cannot be returned.
    if (current.type.isF32() && mayOverflowHalf(ranges.get(original)) &&
        isa<func::FuncOp>(op->getParentOp())) {
      LocBuilder builder(op->getLoc(), op->getNextNode());
      peaks.push_back(createPeak(builder, lookUp(original).value));
    }
    return current;
  }
};
} // namespace

SmallVector<Value> qdq::measureHalfTensors(func::FuncOp function) {
  RangeAnalysis ranges = analyzeAndWidenCarried(function);
  Measurer measurer(ranges);
  measurer.rewrite(function);
  return std::move(measurer.peaks);
}
