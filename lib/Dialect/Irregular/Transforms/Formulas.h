//===- Formulas.h - What the ops compute of single elements ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_IRREGULAR_TRANSFORMS_FORMULAS_H
#define QDQ_DIALECT_IRREGULAR_TRANSFORMS_FORMULAS_H

#include "Dialect/Irregular/Transforms/Expr.h"
#include "QDQ/Dialect/Irregular/Irregular.h"

namespace qdq::irregular {

/// The type in which elements combine: f32 for narrower floats.
mlir::Type getWideType(mlir::Type elementType);

Expr combine(Combiner combiner, Expr lhs, Expr rhs);
/// The total of no elements. `combiner` is not `replace`.
Expr createNeutral(mlir::ImplicitLocOpBuilder &builder, Combiner combiner,
                   mlir::Type elementType);

/// Two lower coordinates, and then two upper ones.
using Box = std::array<Expr, 4>;

/// Whether the intersection of two boxes is more than `limit` of their union.
Expr overlaps(const Box &lhs, const Box &rhs, Expr limit);

} // namespace qdq::irregular

#endif // QDQ_DIALECT_IRREGULAR_TRANSFORMS_FORMULAS_H
