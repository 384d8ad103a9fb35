//===- Sizes.cpp - Lists of sizes and of axes -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Sizes.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

namespace qdq::importer {

std::string formatList(ArrayRef<int64_t> values) {
  return llvm::formatv("[{0:$[, ]}]",
                       llvm::make_range(values.begin(), values.end()));
}

int64_t multiplySizes(ArrayRef<int64_t> sizes) {
  uint64_t product = 1;
  for (int64_t size : sizes)
    product = llvm::SaturatingMultiply<uint64_t>(product, size);
  return std::min(product, uint64_t(1) << 60);
}

Axes getAxisRange(int64_t first, int64_t end) {
  return llvm::to_vector(llvm::seq(first, std::max(first, end)));
}

} // namespace qdq::importer
