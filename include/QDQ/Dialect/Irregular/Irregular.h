//===- Irregular.h - Sorts, scans and scatters ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_IRREGULAR_IRREGULAR_H
#define QDQ_DIALECT_IRREGULAR_IRREGULAR_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "QDQ/Dialect/Irregular/IrregularDialect.h.inc"
#include "QDQ/Dialect/Irregular/IrregularEnums.h.inc"

#define GET_OP_CLASSES
#include "QDQ/Dialect/Irregular/IrregularOps.h.inc"

namespace qdq::irregular {

/// Whether `op`, which may be null, is a tensor op of this dialect.
inline bool isIrregular(mlir::Operation *op) {
  return llvm::isa_and_present<TopKOp, ScanOp, ScatterOp, SuppressOp>(op);
}

/// The op of this dialect whose result `tensor` is, or only reshapes.
mlir::Operation *findUnderReshapes(mlir::Value tensor);

inline bool isMaximum(Combiner combiner) {
  return combiner == Combiner::Maximum || combiner == Combiner::UnsignedMaximum;
}
inline bool isMinimum(Combiner combiner) {
  return combiner == Combiner::Minimum || combiner == Combiner::UnsignedMinimum;
}
inline bool isUnsigned(Combiner combiner) {
  return combiner == Combiner::UnsignedMaximum ||
         combiner == Combiner::UnsignedMinimum;
}

/// Relates a dimension of one operand to a dimension of another. The verifier
/// checks the rules whose sizes are static, and a lowering the rest.
struct SizeRule {
  struct Dimension {
    llvm::StringRef operandName;
    mlir::Value tensor;
    int64_t index;

    /// May be dynamic.
    int64_t getSize() const {
      return llvm::cast<mlir::ShapedType>(tensor.getType()).getDimSize(index);
    }
  };

  bool isStatic() const {
    return mlir::ShapedType::isStaticShape(
        {found.getSize(), reference.getSize()});
  }
  /// As in "dimension 0 of init to match dimension 0 of input".
  std::string str() const;

  Dimension found, reference;
  bool mayBeLess = false;
};

llvm::SmallVector<SizeRule> getSizeRules(mlir::Operation *op);

} // namespace qdq::irregular

#endif // QDQ_DIALECT_IRREGULAR_IRREGULAR_H
