//===- Keys.h - Turns any order into that of integers ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMIT_IRREGULAR_KEYS_H
#define QDQ_EMIT_IRREGULAR_KEYS_H

#include "Dialect/Irregular/Transforms/Formulas.h"

namespace qdq::irregular {

/// An i32, or an i64 for elements of 64 bits.
mlir::IntegerType getKeyType(mlir::Type elementType);

/// An unsigned integer that is the less, the earlier a sort by `combiner` puts
/// `element`. Only as many low bits are used as the element has.
///
/// For `min` of i8, the elements -128, 0 and 127 have the keys 0, 128 and 255.
Expr createKey(Combiner combiner, Expr element);

} // namespace qdq::irregular

#endif // QDQ_EMIT_IRREGULAR_KEYS_H
