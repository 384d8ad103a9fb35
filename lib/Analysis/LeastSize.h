//===- LeastSize.h - The size at which a run has least to spread ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_ANALYSIS_LEASTSIZE_H
#define QDQ_ANALYSIS_LEASTSIZE_H

#include "QDQ/Support/Extent.h"

namespace qdq {

/// `size` with each symbol at its least value other than 0, for cost models. So
/// `batch * sequence` gives 1, as in generating text.
inline int64_t getLeastNonZero(const Extent &size) {
  Extent least = size.substitute([](const Extent::Factor &symbol) {
    return Extent(std::max<int64_t>(symbol.min, 1));
  });
  return std::max<int64_t>(least.getMin(), 1);
}

} // namespace qdq

#endif // QDQ_ANALYSIS_LEASTSIZE_H
