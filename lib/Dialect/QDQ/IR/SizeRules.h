//===- SizeRules.h - The rules that relate two dimensions -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_IR_SIZERULES_H
#define QDQ_DIALECT_QDQ_IR_SIZERULES_H

#include "QDQ/Dialect/QDQ/QDQ.h"

namespace qdq {

class AttentionOp;

/// Reports that `op` breaks the rule `label`.
template <typename... Ts>
llvm::LogicalResult violate(mlir::Operation *op, llvm::StringRef label,
                            Ts &&...message) {
  return op->emitOpError().append(std::forward<Ts>(message)..., " [", label,
                                  "]");
}

/// A dimension of an operand.
struct Dimension {
  llvm::StringRef operandName;
  mlir::Value tensor;
  int64_t index;

  /// May be dynamic.
  int64_t getSize() const {
    return llvm::cast<mlir::ShapedType>(tensor.getType()).getDimSize(index);
  }
  /// As in "dimension 1 of scale".
  std::string str() const;
};

/// States that `found` is `reference` divided by `blockSize`, rounded up. The
/// verifier checks the rules whose sizes are static, and the lowering the rest.
struct SizeRule {
  llvm::StringRef label;
  Dimension found;
  Dimension reference;
  int64_t blockSize = 1;

  bool isStatic() const {
    return mlir::ShapedType::isStatic(found.getSize()) &&
           mlir::ShapedType::isStatic(reference.getSize());
  }
  /// Whether the static sizes already contradict the rule.
  bool isBroken() const {
    return isStatic() && found.getSize() != getExpected();
  }
  /// The reference must be static.
  int64_t getExpected() const {
    return llvm::divideCeil(reference.getSize(), blockSize);
  }
  /// As in "expected dimension 0 of scale to match dimension 1 of input".
  std::string str() const;
};

/// The ranks of the op's operands must be valid.
llvm::SmallVector<SizeRule> getSizeRules(mlir::Value input,
                                         const Parameters &parameters);
llvm::SmallVector<SizeRule> getSizeRules(QuantizationOpInterface op);
llvm::SmallVector<SizeRule> getSizeRules(ContractOp op);
llvm::SmallVector<SizeRule> getSizeRules(UpdateCacheOp op);
llvm::SmallVector<SizeRule> getSizeRules(AttentionOp op);

/// Checks the rules whose sizes are static.
llvm::LogicalResult verifySizes(mlir::Operation *op,
                                llvm::ArrayRef<SizeRule> rules);

/// States that the destination of a quantize or a dequantize has the shape of
/// the input, whose rank it must have.
llvm::SmallVector<SizeRule> getDestinationRules(mlir::Value input,
                                                mlir::Value destination);

/// The dimension that gives each loop its size, a static one where there is a
/// choice. Its tensor is null for a loop that has none.
llvm::SmallVector<Dimension> getLoopDimensions(ContractOp op);

/// The dimensions that are indexed by more than a plain loop, with that index.
llvm::SmallVector<std::pair<Dimension, mlir::AffineExpr>>
getWindows(ContractOp op);

/// The bytes that a tensor of 4- or 2-bit elements packs into; may be dynamic.
int64_t getPackedSize(mlir::ShapedType elements);

} // namespace qdq

#endif // QDQ_DIALECT_QDQ_IR_SIZERULES_H
