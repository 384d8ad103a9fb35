//===- Tiler.cpp - What an op must say in order to be tiled ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Interfaces/Tiling/Tiler.h"

#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::interfaces;

SmallVector<utils::IteratorType> Tiler::getIterators() {
  return SmallVector<utils::IteratorType>(getType(op->getResult(0)).getRank(),
                                          utils::IteratorType::parallel);
}

Tile Tiler::getLoops(TileBuilder &builder) {
  return builder.getWhole(*reifyShapeOfResult(builder, op, 0));
}

bool Tiler::canConsumeAll(ArrayRef<unsigned> operands, Lists offsets,
                          Lists sizes) {
  return llvm::all_of(llvm::seq(operands.size()), [&](size_t i) {
    return canConsume(operands[i], {offsets[i], sizes[i]});
  });
}

static bool areEqual(OpFoldResult lhs, OpFoldResult rhs) {
  return isEqualConstantIntOrValue(lhs, rhs) ||
         ValueBoundsConstraintSet::compare(lhs, ValueBoundsConstraintSet::EQ,
                                           rhs);
}

FailureOr<Tile> Tiler::getConsumer(TileBuilder &builder,
                                   ArrayRef<unsigned> operands, Lists offsets,
                                   Lists sizes) {
  if (!canConsumeAll(operands, offsets, sizes))
    return failure();
  Tile loops = getLoops(builder);
  SmallVector<OpFoldResult> undecided(loops.sizes.size());
  llvm::SmallBitVector isDecided(undecided.size());
  for (auto [i, operand] : llvm::enumerate(operands)) {
    Tile own(undecided, undecided);
    setConsumer(builder, operand, {offsets[i], sizes[i]}, own);
    for (auto [loop, offset, size] : llvm::enumerate(own.offsets, own.sizes)) {
      if (!size)
        continue;
      if (isDecided[loop] && !(areEqual(offset, loops.offsets[loop]) &&
                               areEqual(size, loops.sizes[loop])))
        return failure();
      isDecided.set(loop);
      loops.set(loop, offset, size);
    }
  }
  return loops;
}
