//===- UnsignedTosa.cpp - TOSA's ops on unsigned types --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// TOSA computes on signed integers. Its verifiers let unsigned types pass, and
// upstream's lowering then reads most of them as signed: a ui8 of 150 is cast
// to an i32 of -106.

#include "Transforms/Legalize/Steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

static bool isUnsigned(Type type) {
  return getElementTypeOrSelf(type).isUnsignedInteger();
}

/// Whether the bits of the result do not depend on signedness, or upstream
/// heeds it.
static bool isLoweredRightly(Operation *op) {
  using namespace tosa;
  if (auto conversion = dyn_cast<CastOp>(op))
    return getElementTypeOrSelf(conversion.getInput()).isInteger();
  return isa<AddOp, BitwiseAndOp, BitwiseNotOp, BitwiseOrOp, BitwiseXorOp,
             ConcatOp, ConstOp, EqualOp, GatherOp, IdentityOp, IfOp,
             LogicalLeftShiftOp, LogicalRightShiftOp, MaxPool2dOp, PadOp,
             RescaleOp, ReshapeOp, ReverseOp, ScatterOp, SelectOp, SliceOp,
             SubOp, TileOp, TransposeOp, WhileOp, YieldOp>(op);
}

/// cast(x) -> extui(x), from an unsigned integer to a wider one
static void extendWithZeros(tosa::CastOp op) {
  Type from = getElementTypeOrSelf(op.getInput()),
       to = getElementTypeOrSelf(op.getType());
  if (!isUnsigned(from) || !to.isInteger() ||
      to.getIntOrFloatBitWidth() <= from.getIntOrFloatBitWidth())
    return;
  IRRewriter rewriter(op);
  auto getSignless = [&](Type element) {
    return cast<ShapedType>(op.getInput().getType())
        .clone(rewriter.getIntegerType(element.getIntOrFloatBitWidth()));
  };
  auto retype = [&](Value value, Type type) {
    return UnrealizedConversionCastOp::create(rewriter, op.getLoc(), type,
                                              value)
        .getResult(0);
  };
  Value wide = arith::ExtUIOp::create(rewriter, op.getLoc(), getSignless(to),
                                      retype(op.getInput(), getSignless(from)));
  // What is left of the cast may still refine the shape.
  op.getInputMutable().assign(retype(wide, getSignless(to).clone(to)));
}

LogicalResult transforms::prepareUnsignedTosa(ModuleOp module) {
  WalkResult scan = module.walk([](Operation *op) -> WalkResult {
    if (!isa_and_present<tosa::TosaDialect>(op->getDialect()) ||
        (llvm::none_of(op->getOperandTypes(), isUnsigned) &&
         llvm::none_of(op->getResultTypes(), isUnsigned)))
      return success();
    if (!isLoweredRightly(op))
      return LogicalResult(op->emitOpError(
          "expected signless integers, but got an unsigned type, which TOSA "
          "converts with tosa.rescale"));
    if (auto conversion = dyn_cast<tosa::CastOp>(op))
      extendWithZeros(conversion);
    return success();
  });
  return failure(scan.wasInterrupted());
}
