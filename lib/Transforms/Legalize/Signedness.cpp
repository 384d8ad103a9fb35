//===- Signedness.cpp - Makes integers signless ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Legalize/Steps.h"

#include "QDQ/Dialect/QDQ/QDQ.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

static bool hasSignedness(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isInteger() && !type.isSignlessInteger();
}

static void recordSignedness(func::FuncOp function) {
  auto attribute = StringAttr::get(function.getContext(),
                                   stringifyEnum(Signedness::Unsigned));
  auto isUnsigned = [](Type type) {
    type = getElementTypeOrSelf(type);
    return type.isUnsignedInteger() && !type.isInteger(1);
  };
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
    if (isUnsigned(type))
      function.setArgAttr(index, QDQDialect::signednessAttrName, attribute);
  for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
    if (isUnsigned(type))
      function.setResultAttr(index, QDQDialect::signednessAttrName, attribute);
}

/// Only elements and types lose their signedness. An attribute such as
/// `axis = 1 : si64` is its op's own business.
static void addReplacements(AttrTypeReplacer &replacer) {
  replacer.addReplacement([](IntegerType type) -> Type {
    return IntegerType::get(type.getContext(), type.getWidth());
  });
  replacer.addReplacement(
      [&](TypedAttr attr) -> std::optional<std::pair<Attribute, WalkResult>> {
        Attribute result = attr;
        if (!hasSignedness(attr.getType()))
          return std::pair(result, WalkResult::skip());
        Type type = replacer.replace(attr.getType());
        if (auto dense = dyn_cast<DenseElementsAttr>(attr))
          result = dense.bitcast(getElementTypeOrSelf(type));
        else if (auto resource = dyn_cast<DenseResourceElementsAttr>(attr))
          result = DenseResourceElementsAttr::get(cast<ShapedType>(type),
                                                  resource.getRawHandle());
        return std::pair(result, WalkResult::skip());
      });
}

void transforms::dropSignedness(ModuleOp module) {
  bool isNeeded = false;
  module.walk([&](Operation *op) {
    isNeeded |= llvm::any_of(op->getResultTypes(), hasSignedness);
    if (auto function = dyn_cast<func::FuncOp>(op)) {
      isNeeded |= llvm::any_of(function.getArgumentTypes(), hasSignedness);
      recordSignedness(function);
    }
  });
  if (!isNeeded)
    return;

  AttrTypeReplacer replacer;
  addReplacements(replacer);
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  module.walk([](Operation *op) {
    if (!isa<UnrealizedConversionCastOp, tensor::BitcastOp>(op) ||
        !llvm::equal(op->getOperandTypes(), op->getResultTypes()))
      return;
    op->replaceAllUsesWith(op->getOperands());
    op->erase();
  });
}
