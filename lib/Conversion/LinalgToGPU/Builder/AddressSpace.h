//===- AddressSpace.h - Tells global memory from LDS ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_BUILDER_ADDRESSSPACE_H
#define QDQ_CONVERSION_LINALGTOGPU_BUILDER_ADDRESSSPACE_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace qdq {

inline bool isGlobal(mlir::Value buffer) {
  mlir::Attribute space =
      mlir::cast<mlir::MemRefType>(buffer.getType()).getMemorySpace();
  return mlir::cast<mlir::gpu::AddressSpaceAttr>(space).getValue() ==
         mlir::gpu::AddressSpace::Global;
}

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_BUILDER_ADDRESSSPACE_H
