//===- SharedWeights.cpp - Weights of several functions -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/Programs/SharedWeights.h"

#include "Analysis/OpSemantics.h"
#include "Dialect/Plan/IR/ProgramSupport.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace qdq;

void qdq::markSharedConstants(ModuleOp module) {
  DenseMap<Attribute, SmallVector<Operation *, 2>> holders;
  for (auto function : module.getOps<func::FuncOp>())
    for (auto constant : function.getOps<arith::ConstantOp>())
      if (auto elements = dyn_cast<ElementsAttr>(constant.getValue());
          elements && !elements.isSplat())
        holders[elements].push_back(constant);
  for (ArrayRef<Operation *> ops : llvm::make_second_range(holders))
    if (ops.front()->getBlock() != ops.back()->getBlock())
      for (Operation *op : ops)
        op->setAttr(plan::kSharedAttrName, UnitAttr::get(module.getContext()));
}

std::optional<Matmul> qdq::findSharedForm(const Matmul &matmul) {
  // Weights are a few views and a dequantize away from their constants.
  constexpr size_t kMaxValues = 64;
  SetVector<Value> sources;
  sources.insert(matmul.rhs.value);
  for (size_t next = 0; next < std::min(sources.size(), kMaxValues); ++next) {
    Operation *op = sources[next].getDefiningOp();
    if (!op)
      return std::nullopt;
    if (op->hasAttr(plan::kSharedAttrName)) {
      Matmul general = matmul;
      general.m = Extent::getSymbol("rows");
      return general;
    }
    sources.insert_range(getSources(op));
  }
  return std::nullopt;
}
