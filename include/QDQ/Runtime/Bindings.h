//===- Bindings.h - Where a run's tensors are -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_BINDINGS_H
#define QDQ_RUNTIME_BINDINGS_H

#include "QDQ/Runtime/Buffer.h"

namespace qdq {

/// An input in host memory.
struct HostInput {
  llvm::ArrayRef<uint8_t> bytes;
  /// May be left out if the input's shape is fixed.
  std::optional<llvm::ArrayRef<int64_t>> shape;
};

/// Where a run finds an input. Only a state may be left out: it continues from
/// the last run, and starts as zeros of its smallest shape.
using InputBinding = std::variant<std::monostate, HostInput, const Buffer *>;

/// Where a run puts an output: in host memory that has room for it, or in a
/// buffer. The session keeps one that is left out; see `Session::getOutput`.
using OutputBinding =
    std::variant<std::monostate, llvm::MutableArrayRef<uint8_t>, Buffer *>;

} // namespace qdq

#endif // QDQ_RUNTIME_BINDINGS_H
