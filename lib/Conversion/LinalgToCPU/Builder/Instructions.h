//===- Instructions.h - Vector instructions that MLIR has no op for -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_BUILDER_INSTRUCTIONS_H
#define QDQ_CONVERSION_LINALGTOCPU_BUILDER_INSTRUCTIONS_H

#include "QDQ/Target/Cpu.h"

#include "mlir/IR/Builders.h"

namespace qdq {

/// Calls LLVM's intrinsic `llvm.x86.<name>`.
mlir::Value callX86(mlir::ImplicitLocOpBuilder &builder,
                    const llvm::Twine &name, mlir::Type type,
                    mlir::ValueRange operands);

/// Adds to each lane of `sum`, one register of i32, the products of that lane's
/// pairs of signed 16-bit integers.
mlir::Value multiplyAddWords(mlir::ImplicitLocOpBuilder &builder,
                             const Cpu &cpu, mlir::Value lhs, mlir::Value rhs,
                             mlir::Value sum);

/// Gives a word for each pair of bytes: the sum of their products, saturated.
/// The CPU must have such a `byteDot`.
mlir::Value multiplyPairs(mlir::ImplicitLocOpBuilder &builder, const Cpu &cpu,
                          mlir::Value unsignedBytes, mlir::Value signedBytes);

/// Keeps LLVM from using the first of `values` before it has computed the
/// last. A Zen 3 is 7% faster with two multiplications and then two additions
/// than with one of each in turn, since it then spreads them over more pipes.
void keepTogether(mlir::ImplicitLocOpBuilder &builder, const Cpu &cpu,
                  llvm::MutableArrayRef<mlir::Value> values);

/// Clears the other byte of each pair, so that its product cannot saturate.
mlir::Value keepHalfOfPairs(mlir::ImplicitLocOpBuilder &builder,
                            mlir::Value bytes, int64_t half);

/// Adds to each lane of `sum` its pair of signed `words`.
mlir::Value addPairs(mlir::ImplicitLocOpBuilder &builder, const Cpu &cpu,
                     mlir::Value words, mlir::Value sum);

/// Like `multiplyAddWords`, for four bytes. The CPU must have a `byteDot`, and
/// if that saturates, the unsigned bytes must be below 128.
mlir::Value multiplyAddBytes(mlir::ImplicitLocOpBuilder &builder,
                             const Cpu &cpu, mlir::Value unsignedBytes,
                             mlir::Value signedBytes, mlir::Value sum);

/// Gives the register `value` as it is, but hides from LLVM how it was
/// computed.
mlir::Value makeOpaque(mlir::ImplicitLocOpBuilder &builder, const Cpu &cpu,
                       mlir::Value value);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_BUILDER_INSTRUCTIONS_H
