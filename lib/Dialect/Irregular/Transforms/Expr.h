//===- Expr.h - Writes an algorithm's IR as C++ expressions ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_IRREGULAR_TRANSFORMS_EXPR_H
#define QDQ_DIALECT_IRREGULAR_TRANSFORMS_EXPR_H

#include "mlir/IR/Builders.h"

namespace qdq::irregular {

/// A value, whose operators build `arith` ops. Integers are unsigned, floats
/// compare as false with NaN, and a scalar is broadcast to meet a vector.
///
/// For example, `select(i < n, i + 1, 0)` builds a `cmpi ult`, an `addi` and a
/// `select`.
class Expr {
public:
  Expr() = default;
  Expr(mlir::ImplicitLocOpBuilder &builder, mlir::Value value)
      : builder(&builder), value(value) {}

  operator mlir::Value() const { return value; }
  mlir::Value getValue() const { return value; }
  mlir::ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  mlir::Type getElementType() const;

  /// A scalar of this element type.
  Expr literal(int64_t number) const;
  /// Converts elements between integer types or between float types.
  Expr to(mlir::Type elementType) const;
  Expr bitcast(mlir::Type elementType) const;

private:
  mlir::ImplicitLocOpBuilder *builder = nullptr;
  mlir::Value value;
};

using Exprs = llvm::SmallVector<Expr, 4>;

/// An expression, or a number that takes the type of the other operand.
class ExprOrNumber {
public:
  ExprOrNumber(Expr expr) : expr(expr) {}
  ExprOrNumber(int64_t number) : number(number) {}

  Expr resolve(const ExprOrNumber &other) const {
    return expr.getValue() ? expr : other.expr.literal(number);
  }

private:
  Expr expr;
  int64_t number = 0;
};

Expr operator+(ExprOrNumber lhs, ExprOrNumber rhs);
Expr operator-(ExprOrNumber lhs, ExprOrNumber rhs);
Expr operator*(ExprOrNumber lhs, ExprOrNumber rhs);
Expr operator/(ExprOrNumber lhs, ExprOrNumber rhs);
Expr operator&(ExprOrNumber lhs, ExprOrNumber rhs);
Expr operator|(ExprOrNumber lhs, ExprOrNumber rhs);
Expr operator^(ExprOrNumber lhs, ExprOrNumber rhs);
Expr operator<<(ExprOrNumber lhs, ExprOrNumber rhs);
Expr operator>>(ExprOrNumber lhs, ExprOrNumber rhs);
/// Flips each bit, and so negates a condition.
inline Expr operator~(Expr x) { return x ^ -1; }

Expr operator==(ExprOrNumber lhs, ExprOrNumber rhs);
Expr operator<(ExprOrNumber lhs, ExprOrNumber rhs);
Expr operator<=(ExprOrNumber lhs, ExprOrNumber rhs);
inline Expr operator!=(ExprOrNumber lhs, ExprOrNumber rhs) {
  return ~(lhs == rhs);
}
inline Expr operator>(ExprOrNumber lhs, ExprOrNumber rhs) { return rhs < lhs; }
inline Expr operator>=(ExprOrNumber lhs, ExprOrNumber rhs) {
  return rhs <= lhs;
}

Expr select(Expr condition, ExprOrNumber ifTrue, ExprOrNumber ifFalse);
/// These give `rhs` if either is NaN.
inline Expr lesser(ExprOrNumber lhs, ExprOrNumber rhs) {
  return select(lhs < rhs, lhs, rhs);
}
inline Expr greater(ExprOrNumber lhs, ExprOrNumber rhs) {
  return select(lhs > rhs, lhs, rhs);
}

/// Gives both the type of whichever is a vector.
std::pair<Expr, Expr> broadcast(Expr lhs, Expr rhs);

//===----------------------------------------------------------------------===//
// Control flow. Each gives the last values of what it carries.
//===----------------------------------------------------------------------===//

using Carried = llvm::ArrayRef<Expr>;

/// The positions from `begin` up to `end`, of which one must be an expression.
struct Range {
  ExprOrNumber begin, end, step = 1;
};

Exprs forEach(Range range, Carried initial,
              llvm::function_ref<Exprs(Expr position, Carried)> body);
void forEach(Range range, llvm::function_ref<void(Expr position)> body);

Exprs repeatWhile(Carried initial, llvm::function_ref<Expr(Carried)> condition,
                  llvm::function_ref<Exprs(Carried)> body);

using Branch = llvm::function_ref<Exprs()>;
Exprs choose(Expr condition, Branch ifTrue, Branch ifFalse);
/// Gives `otherwise` unless `condition` holds.
Exprs when(Expr condition, Carried otherwise, Branch body);
void when(Expr condition, llvm::function_ref<void()> body);

} // namespace qdq::irregular

#endif // QDQ_DIALECT_IRREGULAR_TRANSFORMS_EXPR_H
