//===- Lowering.h - What the lowerings of the ops share -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_CONVERSION_QDQTOLINALG_LOWERING_H
#define QDQ_LIB_CONVERSION_QDQTOLINALG_LOWERING_H

#include "Dialect/QDQ/IR/SizeRules.h"
#include "Dialect/QDQ/Transforms/MappedTensor.h"

#include "mlir/IR/PatternMatch.h"

namespace qdq::lowering {

/// Gives the values to yield, from the elements of the inputs and the outputs.
using BodyBuilder = llvm::function_ref<llvm::SmallVector<mlir::Value, 2>(
    mlir::OpBuilder &, mlir::ValueRange)>;

/// Creates a `linalg.generic` without the loops that no map uses. Those that do
/// not index the first output are reductions.
mlir::ResultRange createGeneric(mlir::OpBuilder &builder, mlir::Location loc,
                                llvm::ArrayRef<MappedTensor> inputs,
                                llvm::ArrayRef<MappedTensor> outputs,
                                BodyBuilder body);

mlir::Value createZeros(mlir::OpBuilder &builder, mlir::Location loc,
                        llvm::ArrayRef<mlir::OpFoldResult> sizes,
                        mlir::Type elementType);

mlir::Value createSize(mlir::OpBuilder &builder, mlir::Location loc,
                       const Dimension &dimension);

mlir::Value createCeilDiv(mlir::OpBuilder &builder, mlir::Location loc,
                          mlir::Value size, int64_t divisor);

inline mlir::RankedTensorType getType(mlir::Value tensor) {
  return llvm::cast<mlir::RankedTensorType>(tensor.getType());
}

/// Appends `count` zeros to `axis`.
mlir::Value padEnd(mlir::OpBuilder &builder, mlir::Location loc,
                   mlir::Value tensor, int64_t axis, mlir::OpFoldResult count);

/// Keeps the first `size` indices of `axis`.
mlir::Value takeFront(mlir::OpBuilder &builder, mlir::Location loc,
                      mlir::Value tensor, int64_t axis,
                      mlir::OpFoldResult size);

/// Casts between static and dynamic sizes, if the types differ.
mlir::Value castTo(mlir::OpBuilder &builder, mlir::Location loc,
                   mlir::Value tensor, mlir::Type type);

/// Checks, at run time, the rules that the verifier could not.
void assertSizes(mlir::OpBuilder &builder, mlir::Operation *op,
                 llvm::ArrayRef<SizeRule> rules);

/// Reports the rule `label` of `op` at run time unless `condition` holds.
void createAssert(mlir::OpBuilder &builder, mlir::Operation *op,
                  mlir::Value condition, const llvm::Twine &expectation,
                  llvm::StringRef label);

/// Each of these computes an op's result with one `linalg.generic` whose output
/// is the destination, or the accumulator, so that it bufferizes in place. They
/// assert the rules that `?` hides.
mlir::Value writeQuantization(mlir::OpBuilder &builder,
                              QuantizationOpInterface op,
                              mlir::Value destination);
mlir::Value writePack(mlir::OpBuilder &builder, PackOp op,
                      mlir::Value destination);
mlir::Value writeUnpack(mlir::OpBuilder &builder, UnpackOp op,
                        mlir::Value destination);
mlir::Value writeContract(mlir::OpBuilder &builder, ContractOp op);
/// For an op of `DestinationOps.h`.
mlir::Value writeDestination(mlir::RewriterBase &rewriter, mlir::Operation *op);

/// Fills `destination` with the part at `offsets` of the tensor of `shape` that
/// `bytes` holds.
mlir::Value unpackPart(mlir::OpBuilder &builder, mlir::Location loc,
                       mlir::Value bytes,
                       llvm::ArrayRef<mlir::OpFoldResult> shape,
                       llvm::ArrayRef<mlir::OpFoldResult> offsets,
                       mlir::Value destination);

/// Widens the f32 ranges from `low` to `high` to include the elements of
/// `input`. `map` takes the indices of `input` to theirs.
mlir::ResultRange widenRanges(mlir::OpBuilder &builder, mlir::Location loc,
                              mlir::Value input, mlir::Value low,
                              mlir::Value high, mlir::AffineMap map);

/// The results of `op` for the range from `low` to `high`, which have rank 0.
mlir::ResultRange chooseForRange(mlir::OpBuilder &builder,
                                 ChooseParametersOp op, mlir::Value low,
                                 mlir::Value high);

/// Asserts the rules of `op`, and computes its result in new tensors.
mlir::Value decomposeAttention(mlir::OpBuilder &builder, AttentionOp op);

void assertCacheRules(mlir::OpBuilder &builder, UpdateCacheOp op);

/// The position at which `op` writes the first of `count` rows into a cache of
/// `capacity`, given that sequence's element of `starts`.
mlir::Value createFirstPosition(mlir::OpBuilder &builder, UpdateCacheOp op,
                                mlir::Value start, mlir::Value capacity,
                                mlir::Value count);

llvm::LogicalResult lowerQuantization(QuantizationOpInterface op,
                                      mlir::PatternRewriter &rewriter);
llvm::LogicalResult lowerAttention(AttentionOp op,
                                   mlir::PatternRewriter &rewriter);
/// Lowers `op` unless the back ends have a kernel for it. Either way, the rules
/// that `?` hides become assertions.
llvm::LogicalResult lowerAttentionUnlessFused(AttentionOp op,
                                              mlir::PatternRewriter &rewriter);
llvm::LogicalResult lowerChooseParameters(ChooseParametersOp op,
                                          mlir::PatternRewriter &rewriter);
llvm::LogicalResult lowerContract(ContractOp op,
                                  mlir::PatternRewriter &rewriter);
llvm::LogicalResult lowerPack(PackOp op, mlir::PatternRewriter &rewriter);
llvm::LogicalResult lowerUnpack(UnpackOp op, mlir::PatternRewriter &rewriter);
llvm::LogicalResult lowerUpdateCache(UpdateCacheOp op,
                                     mlir::PatternRewriter &rewriter);
/// Lowers `op` unless it could be done in the caller's memory. Either way, the
/// rules that `?` hides become assertions.
llvm::LogicalResult lowerUpdateUnlessInPlace(UpdateCacheOp op,
                                             mlir::PatternRewriter &rewriter);

} // namespace qdq::lowering

#endif // QDQ_LIB_CONVERSION_QDQTOLINALG_LOWERING_H
