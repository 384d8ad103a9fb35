//===- Irregular.cpp - The irregular dialect and its verifiers ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/Irregular/Irregular.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::irregular;

#include "QDQ/Dialect/Irregular/IrregularDialect.cpp.inc"
#include "QDQ/Dialect/Irregular/IrregularEnums.cpp.inc"

#define GET_OP_CLASSES
#include "QDQ/Dialect/Irregular/IrregularOps.cpp.inc"

namespace {
struct AlwaysInline final : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool,
                       IRMapping &) const override {
    return true;
  }
};
} // namespace

void IrregularDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "QDQ/Dialect/Irregular/IrregularOps.cpp.inc"
      >();
  addInterfaces<AlwaysInline>();
}

Operation *irregular::findUnderReshapes(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  while (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return isIrregular(op) ? op : nullptr;
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

std::string SizeRule::str() const {
  return llvm::formatv("dimension {0} of {1} to {2} dimension {3} of {4}",
                       found.index, found.operandName,
                       mayBeLess ? "be at most" : "match", reference.index,
                       reference.operandName);
}

SmallVector<SizeRule> irregular::getSizeRules(Operation *op) {
  SmallVector<SizeRule> rules;
  auto add = [&](SizeRule::Dimension found, SizeRule::Dimension reference,
                 bool mayBeLess = false) {
    if (found.tensor)
      rules.push_back({found, reference, mayBeLess});
  };
  Value init = op->getOperands().back();
  TypeSwitch<Operation *>(op)
      .Case([&](TopKOp top) {
        add({"init", init, 0}, {"input", top.getInput(), 0});
        add({"init", init, 1}, {"input", top.getInput(), 1}, true);
      })
      .Case([&](ScanOp scan) {
        for (int64_t dim : {0, 1, 2})
          add({"init", init, dim}, {"input", scan.getInput(), dim});
      })
      .Case([&](ScatterOp scatter) {
        Value updates = scatter.getUpdates(), order = scatter.getOrder();
        for (int64_t dim : {0, 2})
          add({"updates", updates, dim}, {"init", init, dim});
        for (int64_t dim : llvm::seq(scatter.getIndices().getType().getRank()))
          add({"indices", scatter.getIndices(), dim},
              {"updates", updates, dim});
        add({"order", order, 0}, {"updates", updates, 0});
        add({"order", order, 2}, {"updates", updates, 1});
        if (!scatter.movesSlices())
          add({"order", order, 1}, {"updates", updates, 2});
      })
      .Case([&](SuppressOp suppress) {
        Value scores = suppress.getScores();
        add({"boxes", suppress.getBoxes(), 0}, {"scores", scores, 0});
        add({"boxes", suppress.getBoxes(), 1}, {"scores", scores, 2});
        for (int64_t dim : {0, 1, 2}) {
          add({"init", init, dim}, {"scores", scores, dim}, dim == 2);
          add({"order", suppress.getOrder(), dim}, {"scores", scores, dim});
        }
      });
  return rules;
}

//===----------------------------------------------------------------------===//
// Verifiers
//===----------------------------------------------------------------------===//

static LogicalResult verifySizes(Operation *op) {
  for (const SizeRule &rule : getSizeRules(op)) {
    int64_t found = rule.found.getSize(), reference = rule.reference.getSize();
    if (rule.isStatic() &&
        (rule.mayBeLess ? found > reference : found != reference))
      return op->emitOpError("expected ") << rule.str() << ", but got " << found
                                          << " and " << reference << " [sizes]";
  }
  return success();
}

/// A sort keeps its positions in 32 bits.
static LogicalResult verifySortable(Operation *op, RankedTensorType rows) {
  if (int64_t length = rows.getShape().back(); length > INT32_MAX)
    return op->emitOpError(
               "expected rows of fewer than 2^31 elements, but got ")
           << length << " [sizes]";
  return verifySizes(op);
}

static LogicalResult verifySignedness(Operation *op, Combiner combiner,
                                      Value elements) {
  if (Type type = getElementTypeOrSelf(elements);
      isUnsigned(combiner) && isa<FloatType>(type))
    return op->emitOpError("expected integers for ")
           << stringifyCombiner(combiner) << ", but got " << type
           << " [combiner]";
  return success();
}

LogicalResult TopKOp::verify() {
  if (!isMaximum(getCombiner()) && !isMinimum(getCombiner()))
    return emitOpError("expected max, min, umax or umin, but got ")
           << stringifyCombiner(getCombiner()) << " [combiner]";
  if (failed(verifySignedness(*this, getCombiner(), getInput())))
    return failure();
  return verifySortable(*this, getInput().getType());
}

LogicalResult ScanOp::verify() {
  if (getCombiner() == Combiner::Replace)
    return emitOpError("expected a combiner with a neutral element, but got "
                       "replace [combiner]");
  if (failed(verifySignedness(*this, getCombiner(), getInput())))
    return failure();
  return verifySizes(*this);
}

LogicalResult ScatterOp::verify() {
  if (failed(verifySignedness(*this, getCombiner(), getUpdates())))
    return failure();
  return verifySizes(*this);
}

LogicalResult SuppressOp::verify() {
  if (RankedTensorType boxes = getBoxes().getType(); boxes.getDimSize(2) != 4)
    return emitOpError("expected 4 coordinates for each box, but got ")
           << boxes << " [sizes]";
  return verifySortable(*this, getScores().getType());
}
