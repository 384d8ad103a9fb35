//===- Target.cpp - The target that a plan is for -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/Plan/Target.h"

#include "mlir/IR/Diagnostics.h"

using namespace mlir;
using namespace qdq;

StringRef plan::getTarget(ModuleOp module) {
  auto target = module->getAttrOfType<StringAttr>(kTargetAttrName);
  return target ? target.getValue() : "";
}

LogicalResult plan::setTarget(ModuleOp module, StringRef target) {
  if (StringRef own = getTarget(module); !own.empty() && own != target)
    return emitError(module.getLoc(), "the plan's schedules are for ")
           << own << ", not " << target << "; make a plan for that target";
  module->setAttr(kTargetAttrName,
                  StringAttr::get(module.getContext(), target));
  return success();
}
