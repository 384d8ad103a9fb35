//===- Wording.h - Numbers and types as a reason spells them --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_TRANSFORMS_WORDING_H
#define QDQ_LIB_TRANSFORMS_WORDING_H

#include "QDQ/Dialect/QDQ/Tensors.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/ScopedPrinter.h"

namespace qdq::transforms {

/// As in `0.3` or `1e+20`.
inline std::string formatNumber(double value) {
  return llvm::to_string(llvm::format("%g", value));
}

/// As in `u8` or `f16`.
inline std::string getTypeName(mlir::Type type,
                               Signedness signedness = Signedness::Signed) {
  std::optional<ElementType> element = getElementType(type, signedness);
  return element ? getName(*element).str() : llvm::to_string(type);
}

} // namespace qdq::transforms

#endif // QDQ_LIB_TRANSFORMS_WORDING_H
