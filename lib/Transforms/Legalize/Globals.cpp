//===- Globals.cpp - Makes globals constants ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Legalize/Steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace qdq;

void transforms::inlineGlobals(ModuleOp module) {
  SymbolTableCollection symbols;
  DenseSet<Operation *> stored;
  module.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<ml_program::GlobalStoreOp, ml_program::GlobalStoreGraphOp>(
            [&](auto store) { stored.insert(store.getGlobalOp(symbols)); });
  });

  auto findValue = [&](Operation *op) {
    return TypeSwitch<Operation *, Attribute>(op)
        .Case<ml_program::GlobalLoadConstOp, ml_program::GlobalLoadOp>(
            [&](auto load) -> Attribute {
              ml_program::GlobalOp global = load.getGlobalOp(symbols);
              return stored.contains(global) ? nullptr : global.getValueAttr();
            })
        .Case([&](bufferization::ToTensorOp) -> Attribute {
          auto get = op->getOperand(0).getDefiningOp<memref::GetGlobalOp>();
          if (!get)
            return nullptr;
          return symbols
              .lookupNearestSymbolFrom<memref::GlobalOp>(op, get.getNameAttr())
              .getConstantInitValue();
        })
        .Default(Attribute());
  };
  module.walk([&](Operation *op) {
    Attribute value = findValue(op);
    if (!value ||
        !arith::ConstantOp::isBuildableWith(value, op->getResult(0).getType()))
      return;
    IRRewriter(op).replaceOpWithNewOp<arith::ConstantOp>(
        op, cast<TypedAttr>(value));
  });
  module.walk([](memref::GetGlobalOp get) {
    if (get->use_empty())
      get.erase();
  });
}
