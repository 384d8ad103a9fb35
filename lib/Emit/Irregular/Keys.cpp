//===- Keys.cpp - Turns any order into that of integers -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Emit/Irregular/Keys.h"

using namespace mlir;

namespace qdq::irregular {

IntegerType getKeyType(Type elementType) {
  return IntegerType::get(elementType.getContext(),
                          std::max(elementType.getIntOrFloatBitWidth(), 32u));
}

Expr createKey(Combiner combiner, Expr element) {
  Type type = element.getElementType();
  unsigned width = type.getIntOrFloatBitWidth();
  int64_t sign = llvm::minIntN(width);
  Expr key = element.bitcast(element.getBuilder().getIntegerType(width));
  if (auto real = dyn_cast<FloatType>(type)) {
    // Negating the magnitude gives both zeros one key. All NaNs get one too.
    int64_t infinity = APFloat::getInf(real.getFloatSemantics())
                           .bitcastToAPInt()
                           .getSExtValue();
    Expr magnitude = key & ~sign;
    key = select(magnitude > infinity, infinity + 1,
                 select(key == magnitude, magnitude, 0 - magnitude));
  }
  int64_t flipped = isUnsigned(combiner) ? 0 : sign;
  return (key ^ (isMaximum(combiner) ? ~flipped : flipped))
      .to(getKeyType(type));
}

} // namespace qdq::irregular
