//===- Readers.cpp - What the ops that read a tensor need -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Precision/Readers.h"

#include "Transforms/Conditions.h"
#include "Transforms/Grid/Movement.h"
#include "Transforms/PassDetail.h"
#include "Transforms/Precision/Rescaler.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

template <typename... Ops>
static bool hasInBody(linalg::GenericOp op) {
  return llvm::any_of(*op.getBody(),
                      [](Operation &nested) { return isa<Ops...>(nested); });
}

static bool isActivation(OpOperand *input, const RangeAnalysis &ranges) {
  return isReal(input->get().getType()) &&
         ranges.get(input->get()).origin >= RealRange::Origin::Data;
}

/// Whether `input` is read more than once for each of its elements.
static bool isRepeated(linalg::GenericOp op, OpOperand *input) {
  llvm::SmallBitVector unused =
      getUnusedDimsBitVector(op.getMatchingIndexingMap(input));
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  return llvm::any_of(unused.set_bits(),
                      [&](unsigned loop) { return sizes[loop] != 1; });
}

bool transforms::contractsCodes(Operation *contraction) {
  std::optional<Reduction> reduction = matchReduction(contraction);
  return reduction && !errorToBool(checkFusion(*reduction));
}

bool transforms::centersRows(Operation *op, const RangeAnalysis &ranges) {
  linalg::GenericOp generic = matchElementwise(op);
  if (!generic || ranges.normalizes(op))
    return false;
  return hasInBody<math::ExpOp>(generic) ||
         (hasInBody<arith::SubFOp>(generic) &&
          llvm::any_of(generic.getDpsInputOperands(), [&](OpOperand *input) {
            return isActivation(input, ranges) && isRepeated(generic, input);
          }));
}

void Readers::add(OpOperand &use, const RangeAnalysis &ranges) {
  Operation *user = use.getOwner();
  all.insert(user);
  if (isa<tensor::ExtractOp>(user) &&
      isa<linalg::GenericOp>(user->getParentOp())) {
    isGathered = true;
    // As rotary tables are, over the heads.
    if (use.get().getDefiningOp<arith::ConstantOp>() && lookahead > 0)
      for (Value rows : user->getParentOp()->getResults())
        isBroadcast |= Readers(rows, ranges, /*lookahead=*/0).isBroadcast;
    return;
  }
  if (isa<QuantizeOp, ChooseParametersOp>(user) && use.getOperandNumber() == 0)
    return;
  if (llvm::is_contained(getMatrixFactors(user), &use)) {
    contractions.push_back(user);
    return;
  }
  auto generic = dyn_cast<linalg::GenericOp>(user);
  if (!generic) {
    needsWrittenType = true;
    return;
  }

  if (hasInBody<math::SinOp, math::CosOp, math::TanOp, arith::RemFOp>(generic))
    needsLowDigits = "a periodic function of it depends on its low digits";
  if (hasInBody<math::FloorOp, math::CeilOp, math::RoundOp, math::RoundEvenOp,
                arith::FPToSIOp, arith::FPToUIOp>(generic))
    needsLowDigits = "it is rounded to a whole number";
  if (generic.getNumReductionLoops() != 0) {
    isReduced = true;
    if (hasInBody<arith::MaximumFOp, arith::MaxNumFOp>(generic) &&
        isPartOfNormalization(generic, use.get()))
      needsLowDigits = "a softmax of it depends on its low digits";
    return;
  }
  // As when a bias is added to the scores, on their way to a softmax.
  if (needsLowDigits.empty() && lookahead > 0 && matchElementwise(generic) &&
      hasInBody<arith::AddFOp, arith::SelectOp>(generic) &&
      use.get().hasOneUse())
    needsLowDigits =
        Readers(generic.getResult(0), ranges, lookahead - 1).needsLowDigits;
  isNormalized |= ranges.normalizes(generic);
  isBroadcast |= isRepeated(generic, &use);
  isJoined |=
      llvm::any_of(generic.getDpsInputOperands(), [&](OpOperand *input) {
        return input->get() != use.get() && isActivation(input, ranges) &&
               !isRepeated(generic, input);
      });
}

Readers::Readers(Value tensor, const RangeAnalysis &ranges, int lookahead)
    : lookahead(lookahead) {
  SetVector<Value> views;
  views.insert(tensor);
  for (size_t next = 0; next < views.size(); ++next) {
    for (OpOperand &use : views[next].getUses()) {
      Operation *user = use.getOwner();
      if (isa<tensor::DimOp>(user))
        continue;
      std::optional<Movement> movement = Movement::match(user);
      bool isView = isa<tensor::CastOp>(user) ||
                    (movement && !movement->isOrdered() &&
                     movement->kind != Movement::Kind::Gather);
      if (!isView || views.size() > kSearchLimit) {
        add(use, ranges);
        continue;
      }
      isJoined |= isa<tensor::ConcatOp>(user);
      views.insert(user->getResult(0));
    }
  }
}
