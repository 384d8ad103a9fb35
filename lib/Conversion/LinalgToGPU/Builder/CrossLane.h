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

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_BUILDER_CROSSLANE_H
