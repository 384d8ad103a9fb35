//===- LoadToLDS.h - Loads that bypass the registers ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_BUILDER_LOADTOLDS_H
#define QDQ_CONVERSION_LINALGTOGPU_BUILDER_LOADTOLDS_H

#include "Conversion/LinalgToGPU/Builder/GPUBuilder.h"

namespace qdq {

/// If the chip can, and `value` is 16 bytes of global memory as they lie there,
/// loads those straight into `lds` and returns true. Lane `l` fills the bytes
/// from `start + 16 * l` on, so `start` must be the same for the whole wave.
///
/// A barrier must come before any read of those bytes, even by the same lane.
bool tryLoadToLDS(GPUBuilder &builder, mlir::Value value, mlir::Value lds,
                  const Index &start);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_BUILDER_LOADTOLDS_H
