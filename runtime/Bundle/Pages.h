//===- Pages.h - Host memory for weights and tensors ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_BUNDLE_PAGES_H
#define QDQ_RUNTIME_BUNDLE_PAGES_H

#include "llvm/Support/Error.h"

namespace qdq::runtime {

/// Pages of zeros. From a megabyte up they are huge pages, which spare a kernel
/// that streams through them a miss in the TLB every 4 KiB.
class Pages {
public:
  Pages() = default;
  Pages(const Pages &) = delete;
  ~Pages() { release(); }

  /// Replaces the pages, and so their contents.
  llvm::Error allocate(uint64_t size);

  uint8_t *data() const { return start; }

private:
  void release();

  void *mapping = nullptr;
  uint64_t mappedSize = 0;
  uint8_t *start = nullptr;
};

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_BUNDLE_PAGES_H
