//===- MappedTensor.h - An operand of a linalg.generic --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_TRANSFORMS_MAPPEDTENSOR_H
#define QDQ_DIALECT_QDQ_TRANSFORMS_MAPPEDTENSOR_H

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/Value.h"

namespace qdq {

/// A tensor and the map from the loops of a `linalg.generic` to its indices.
struct MappedTensor {
  mlir::Value tensor;
  mlir::AffineMap map;
};

} // namespace qdq

#endif // QDQ_DIALECT_QDQ_TRANSFORMS_MAPPEDTENSOR_H
