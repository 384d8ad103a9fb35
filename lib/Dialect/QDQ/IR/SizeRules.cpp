//===- SizeRules.cpp - The rules that relate the sizes of operands --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/IR/SizeRules.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace qdq;

std::string Dimension::str() const {
  return llvm::formatv("dimension {0} of {1}", index, operandName);
}

std::string SizeRule::str() const {
  if (blockSize == 1)
    return llvm::formatv("expected {0} to match {1}", found.str(),
                         reference.str());
  return llvm::formatv("expected {0} to count the blocks of {1} in {2}",
                       found.str(), blockSize, reference.str());
}

LogicalResult qdq::verifySizes(Operation *op, ArrayRef<SizeRule> rules) {
  for (const SizeRule &rule : rules)
    if (rule.isBroken())
      return violate(op, rule.label, rule.str(), " (", rule.getExpected(),
                     "), but got ", rule.found.getSize());
  return success();
}

SmallVector<SizeRule> qdq::getSizeRules(Value tensor,
                                        const Parameters &parameters) {
  SmallVector<SizeRule> rules;
  int64_t rank = cast<ShapedType>(parameters.scale.getType()).getRank();
  for (int64_t index : llvm::seq(rank)) {
    Dimension scale{"scale", parameters.scale, index};
    Dimension input{"input", tensor,
                    parameters.isPerAxis() ? *parameters.axis : index};
    SizeRule rule{"block-shape", scale, input};
    if (parameters.isPerAxis())
      rule.label = "axis-size";
    else if (index == parameters.axis)
      rule = {"block-count", scale, input, *parameters.blockSize};
    rules.push_back(rule);
    if (!parameters.zeroPoint)
      continue;

    // Where the scale's size is hidden, the input still constrains this one.
    rule.label = "zero-point-shape";
    rule.found = {"zero_point", parameters.zeroPoint, index};
    if (ShapedType::isStatic(scale.getSize()) ||
        ShapedType::isDynamic(input.getSize()))
      rule = {rule.label, rule.found, scale};
    rules.push_back(rule);
  }
  return rules;
}

SmallVector<SizeRule> qdq::getSizeRules(QuantizationOpInterface op) {
  return getSizeRules(op.getInput(), op.getParameters());
}

SmallVector<SizeRule> qdq::getDestinationRules(Value input, Value destination) {
  SmallVector<SizeRule> rules;
  for (int64_t dim : llvm::seq(cast<ShapedType>(input.getType()).getRank()))
    rules.push_back({"result-shape",
                     {"destination", destination, dim},
                     {"input", input, dim}});
  return rules;
}

static void
forEachIndex(ContractOp op,
             function_ref<void(const Dimension &, AffineExpr)> callback) {
  for (const IndexedOperand &operand : op.getIndexedOperands())
    for (auto [index, expr] : llvm::enumerate(operand.map.getResults()))
      callback({operand.name, operand.tensor, int64_t(index)}, expr);
}

SmallVector<Dimension> qdq::getLoopDimensions(ContractOp op) {
  SmallVector<Dimension> loops(op.getAccumulatorMap().getNumDims());
  forEachIndex(op, [&](const Dimension &dimension, AffineExpr expr) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    if (!loop)
      return;
    Dimension &best = loops[loop.getPosition()];
    if (!best.tensor || (ShapedType::isDynamic(best.getSize()) &&
                         ShapedType::isStatic(dimension.getSize())))
      best = dimension;
  });
  return loops;
}

SmallVector<SizeRule> qdq::getSizeRules(ContractOp op) {
  SmallVector<Dimension> loops = getLoopDimensions(op);
  SmallVector<SizeRule> rules;
  forEachIndex(op, [&](const Dimension &dimension, AffineExpr expr) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    if (!loop)
      return;
    const Dimension &reference = loops[loop.getPosition()];
    if (dimension.tensor != reference.tensor ||
        dimension.index != reference.index)
      rules.push_back({"loop-size", dimension, reference});
  });
  return rules;
}

SmallVector<SizeRule> qdq::getSizeRules(UpdateCacheOp op) {
  SmallVector<SizeRule> rules = {{"starts-size",
                                  {"starts", op.getStarts(), 0},
                                  {"cache", op.getCache(), 0}}};
  for (int64_t dim : llvm::seq(op.getType().getRank()))
    if (dim != int64_t(op.getAxis()))
      rules.push_back({"rows-shape",
                       {"rows", op.getRows(), dim},
                       {"cache", op.getCache(), dim}});
  return rules;
}

SmallVector<std::pair<Dimension, AffineExpr>> qdq::getWindows(ContractOp op) {
  SmallVector<std::pair<Dimension, AffineExpr>> windows;
  forEachIndex(op, [&](const Dimension &dimension, AffineExpr expr) {
    if (!isa<AffineDimExpr>(expr))
      windows.emplace_back(dimension, expr);
  });
  return windows;
}

int64_t qdq::getPackedSize(ShapedType elements) {
  if (!elements.hasStaticShape())
    return ShapedType::kDynamic;
  return llvm::divideCeil(elements.getNumElements(),
                          8 / elements.getElementTypeBitWidth());
}
