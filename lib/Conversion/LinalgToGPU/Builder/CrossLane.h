//===- CrossLane.h - Combines the values of several threads ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_BUILDER_CROSSLANE_H
#define QDQ_CONVERSION_LINALGTOGPU_BUILDER_CROSSLANE_H

#include "Conversion/LinalgToGPU/Builder/GPUBuilder.h"

namespace qdq {

/// Gives each thread the total of `value` over its run of `threads`, which is a
/// power of two. The whole workgroup must come here.
mlir::Value
reduceAcrossThreads(GPUBuilder &builder, mlir::Operation *combiner,
                    mlir::Value value, int64_t threads,
                    GPUBuilder::Reuse reuse = GPUBuilder::Reuse::SameSize);

/// Combines `value` over the lanes of a wave that agree in `lane % 16`.
mlir::Value reduceAcrossGroups(
    GPUBuilder &builder, mlir::Value value,
    llvm::function_ref<mlir::Value(mlir::Value, mlir::Value)> combine);

/// Whether any of `conditions` holds in any lane of the wave.
mlir::Value holdsInAnyLane(GPUBuilder &builder, mlir::ValueRange conditions);

/// In a wave of 32, gives lanes `i` and `i + 16` the first one's `vector`,
/// followed by the second one's. It must fill whole words.
mlir::Value joinHalfWaves(GPUBuilder &builder, mlir::Value vector);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_BUILDER_CROSSLANE_H
