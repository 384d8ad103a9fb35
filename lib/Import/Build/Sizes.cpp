//===- Sizes.cpp - Lists of sizes and of axes -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Sizes.h"

#include "QDQ/Support/SizeFacts.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace qdq::importer {

std::string formatList(ArrayRef<int64_t> values) {
  return llvm::formatv("[{0:$[, ]}]",
                       llvm::make_range(values.begin(), values.end()));
}

std::string formatList(ArrayRef<Extent> values) {
  return "[" +
         llvm::join(llvm::map_range(values, std::mem_fn(&Extent::str)), ", ") +
         "]";
}

Extent multiplySizes(ArrayRef<Extent> sizes) {
  constexpr int64_t kCap = int64_t(1) << 60;
  if (llvm::is_contained(sizes, 0))
    return 0;
  std::optional<Extent> product = 1;
  for (const Extent &size : sizes)
    if (isLess(size, 0) || !(product = multiplyChecked(*product, size)) ||
        !isManageable(*product))
      return kCap;
  return *product;
}

Axes getAxisRange(int64_t first, int64_t end) {
  return llvm::to_vector(llvm::seq(first, std::max(first, end)));
}

} // namespace qdq::importer
