//===- Access.h - Reads and writes where the data says --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMIT_IRREGULAR_ACCESS_H
#define QDQ_EMIT_IRREGULAR_ACCESS_H

#include "Dialect/Irregular/Transforms/Expr.h"
#include "Emit/Evaluator.h"

namespace qdq::irregular {

/// An index or a size as an expression.
inline Expr materialize(KernelBuilder &builder, const Index &index) {
  return {builder, builder.materialize(index)};
}

/// An expression as an index. The code around it has proved it below `extent`.
Index assumeBelow(KernelBuilder &builder, Expr position, const Extent &extent);

/// The lanes of vector `number`, of those that fit whole in `length` elements.
Index getVector(KernelBuilder &builder, Expr number, int64_t width,
                const Extent &length);

/// The elements `at` of an operand, as a vector if `at` has lanes.
Expr evaluate(KernelBuilder &builder, Evaluator &evaluator, mlir::Value tensor,
              llvm::ArrayRef<Index> at);

/// A buffer of `length` elements of one type. Each position must be in it.
class Array {
public:
  Array(KernelBuilder &builder, mlir::Value buffer, mlir::Type elementType,
        Extent length)
      : builder(builder), buffer(buffer), elementType(elementType),
        length(std::move(length)) {}
  /// The buffer that holds `tensor`.
  Array(KernelBuilder &builder, mlir::Value buffer, mlir::Value tensor);

  Index locate(Expr position) const {
    return assumeBelow(builder, position, length);
  }

  Expr load(const Index &position) const;
  Expr load(Expr position) const { return load(locate(position)); }
  void store(const Index &position, Expr value) const {
    builder.store(buffer, value, position);
  }
  void store(Expr position, Expr value) const {
    store(locate(position), value);
  }

private:
  KernelBuilder &builder;
  mlir::Value buffer;
  mlir::Type elementType;
  Extent length;
};

} // namespace qdq::irregular

#endif // QDQ_EMIT_IRREGULAR_ACCESS_H
